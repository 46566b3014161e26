#include "daemon/events/group_tracker.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "daemon/events/layouts.h"

namespace ibfab {

void GroupTracker::CheckAll() {
  if (std::exchange(busy_, true)) return;
  reported_during_query_.clear();
  // Without the SM's key the table has a record for each group, instead of one for each member.
  query_ = sa_.Send(
      {.attribute = member_record::kAttribute, .record_size = member_record::kSize, .key = SmKey{}},
      {.priority = Priority::kBackground}, [this](const absl::StatusOr<SaRecords>& records) {
        busy_ = false;
        if (records.ok()) Compare(*records);
      });
}

void GroupTracker::OnReport(const Gid& group, bool exists) {
  if (busy_) reported_during_query_.insert(group);
  if (!loaded_ && !exists) groups_.insert(group);
  Set(group, exists, EventSource::kReport);
}

void GroupTracker::Compare(const SaRecords& records) {
  std::set<Gid> listed;
  for (size_t i = 0; i < records.size(); ++i) {
    listed.insert(GetGid(member_record::kMgid, records[i]));
  }
  std::vector<Gid> different;
  std::set_symmetric_difference(groups_.begin(), groups_.end(), listed.begin(), listed.end(),
                                std::back_inserter(different));
  for (const Gid& group : different) {
    if (reported_during_query_.contains(group)) continue;
    Set(group, listed.contains(group), EventSource::kQuery);
  }
  loaded_ = true;
}

void GroupTracker::Set(const Gid& group, bool exists, EventSource source) {
  const bool changed = exists ? groups_.insert(group).second : groups_.erase(group) != 0;
  if (!changed || (!loaded_ && source == EventSource::kQuery)) return;
  log_.Append({.type = exists ? EventType::kGroupCreated : EventType::kGroupDeleted,
               .source = source,
               .group = group});
}

}  // namespace ibfab
