#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "daemon/directory/name_map.h"
#include "daemon/directory/node_map.h"
#include "daemon/sa/client.h"

namespace ibfab {

// Knows which LID, GUID, GID and name belong together. It loads the SA's node records when the SA
// first answers and whenever it returns, and repeats a load that fails. Between loads it knows
// only what it is told. A load that overlaps Remove or Refresh does not undo them.
//
// Use on the fabric's loop only, except Snapshot.
class Directory {
 public:
  Directory(Timeline& timeline, SaClient& sa, CurrentPort& port, NameMap names);

  // Any thread. Null until the first load has finished.
  std::shared_ptr<const NodeMap> Snapshot() const;

  // Loads everything again: now, or after the load that is under way.
  void Reload();

  // Asks the SA about one port, and adds, updates or removes it.
  void Refresh(Guid port_guid);

  void Remove(Guid port_guid);
  void SetNames(NameMap names);

  // Whether a load or a Refresh is unfinished, so that the snapshot may be about to change.
  bool updating() const;

  // After the first load, with a null `before`, and then after each change. The changes of one turn
  // of the loop come as one.
  Signal<const NodeMap* /*before*/, const NodeMap& /*after*/> changed;

  // After each load that succeeded, and after `changed` if it brought any.
  Signal<> loaded;

 private:
  void StartLoad();
  void OnLoaded(absl::StatusOr<SaRecords> records);
  void OnRefreshed(Guid port_guid, const absl::StatusOr<SaRecords>& records);
  void Touch(Guid port_guid);
  void OnSaHealth();
  void Publish();

  SaClient& sa_;
  CurrentPort& port_;
  NameMap names_;
  std::map<Guid, Port> ports_;  // Publish adds the prefix, the LMC and the name.
  bool ever_loaded_ = false;
  bool loading_ = false;
  bool load_wanted_ = true;
  std::vector<Guid> touched_during_load_;
  Ticket load_;
  std::map<Guid, Ticket> refreshes_;
  Timer load_timer_;
  Timer publish_timer_;
  Connection sa_changed_;
  Connection port_changed_;
  mutable std::mutex mutex_;
  std::shared_ptr<const NodeMap> snapshot_;
};

}  // namespace ibfab
