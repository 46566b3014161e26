#pragma once

#include <set>

#include "daemon/events/event_log.h"
#include "daemon/sa/client.h"

namespace ibfab {

// Logs the multicast groups that come and go. Use on the fabric's loop only.
class GroupTracker {
 public:
  GroupTracker(SaClient& sa, EventLog& log) : sa_(sa), log_(log) {}

  // Compares the SA's table, unless that is under way. The first is taken as it is, with no events.
  void CheckAll();

  void OnReport(const Gid& group, bool exists);

  const std::set<Gid>& groups() const { return groups_; }

 private:
  void Compare(const SaRecords& records);
  void Set(const Gid& group, bool exists, EventSource source);

  SaClient& sa_;
  EventLog& log_;
  std::set<Gid> groups_;
  bool loaded_ = false;
  bool busy_ = false;
  std::set<Gid> reported_during_query_;
  Ticket query_;
};

}  // namespace ibfab
