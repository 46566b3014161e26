#pragma once

#include <map>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "daemon/directory/directory.h"
#include "daemon/events/event_log.h"

namespace ibfab {

// Compares the SA's link records with the links that it knows, and logs those that came and went.
// Records name LIDs, which may be reassigned, so links are kept by GUID, and only while the
// directory has both ends. One query runs at a time, so an old answer never undoes a newer one.
//
// Use on the fabric's loop only.
class LinkTracker {
 public:
  LinkTracker(Timeline& timeline, SaClient& sa, Directory& directory, EventLog& log);

  // Compares the whole table. The first one is taken as it is, with no events.
  void CheckAll();

  // Compares one switch's or adapter's links. Too many at once are left to the next CheckAll.
  void Check(Guid port_guid, EventSource source);

  // Call these as the directory changes. `before` is the last map that had the port.
  void OnPortAdded(Guid port_guid, EventSource source);
  void OnPortRemoved(Guid port_guid, const NodeMap& before, EventSource source);

  bool loaded() const { return loaded_; }

  // The event of each link that went down and has not returned.
  std::vector<Event> Down() const;

  Signal<> changed;      // Before the event is logged.
  Signal<> checked_all;  // Whether or not the SA answered.

 private:
  struct End {
    friend auto operator<=>(const End&, const End&) = default;
    template <typename H>
    friend H AbslHashValue(H state, const End& end) {
      return H::combine(std::move(state), end.guid, end.number);
    }

    Guid guid;
    uint8_t number;
  };

  // A link, seen from one end.
  struct Cable {
    friend bool operator==(const Cable&, const Cable&) = default;

    Guid far_guid;
    uint8_t far_number;
    uint8_t number;
  };

  void Next();
  void OnRecords(std::optional<Guid> scope, EventSource source,
                 const absl::StatusOr<SaRecords>& records);
  void Compare(std::optional<Guid> scope, EventSource source, const SaRecords& records);
  std::optional<End> FarEnd(End end) const;
  void Connect(End a, End b, const NodeMap& nodes, EventSource source);
  void Disconnect(End end, const NodeMap& nodes, EventSource source);
  void Log(EventType type, End a, End b, const NodeMap& nodes, EventSource source);

  Timeline& timeline_;
  SaClient& sa_;
  Directory& directory_;
  EventLog& log_;
  absl::flat_hash_map<Guid, absl::InlinedVector<Cable, 1>> cables_;  // From both ends.
  std::map<End, Event> latest_;  // Of each link that has changed, by the event's `port`.
  bool loaded_ = false;

  bool all_wanted_ = false;
  std::map<Guid, EventSource> wanted_;
  Guid last_checked_{};
  bool busy_ = false;
  absl::flat_hash_set<Guid> added_during_query_;
  Ticket query_;
  Timer next_timer_;
};

}  // namespace ibfab
