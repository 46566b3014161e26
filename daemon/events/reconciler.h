#pragma once

#include "daemon/events/group_tracker.h"
#include "daemon/events/link_tracker.h"

namespace ibfab {

// Decides when the SA's node, link and group tables are read again, to find what no Report told.
// Links follow nodes, as their records name LIDs. Use on the fabric's loop only.
class Reconciler {
 public:
  Reconciler(Timeline& timeline, Directory& directory, LinkTracker& links, GroupTracker& groups,
             Duration interval);

  // As soon as keeps this work within a tenth of the time, however often it is asked for.
  void Request();

  void RequestUrgently() { timer_.Soon(); }
  void SetInterval(Duration interval);

  uint64_t rounds() const { return rounds_; }

 private:
  void Start();
  void Finish();

  Timeline& timeline_;
  Directory& directory_;
  Duration interval_;
  std::optional<Instant> started_;
  Instant rested_;
  bool again_ = false;
  uint64_t rounds_ = 0;
  Timer timer_;
  std::vector<Connection> connections_;
};

}  // namespace ibfab
