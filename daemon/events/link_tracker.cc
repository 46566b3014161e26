#include "daemon/events/link_tracker.h"

#include <algorithm>
#include <utility>

#include "daemon/events/layouts.h"

namespace ibfab {
namespace {

constexpr size_t kMaxWanted = 256;
constexpr Duration kRetryInterval = 1s;
constexpr Duration kDirectoryWait = 5ms;
constexpr Duration kFlapMemory = 1h;
constexpr size_t kMaxChangedLinks = 16384;

}  // namespace

LinkTracker::LinkTracker(Timeline& timeline, SaClient& sa, Directory& directory, EventLog& log)
    : timeline_(timeline), sa_(sa), directory_(directory), log_(log), next_timer_(timeline, [this] {
        Next();
      }) {}

void LinkTracker::CheckAll() {
  all_wanted_ = true;
  next_timer_.Soon();
}

void LinkTracker::Check(Guid port_guid, EventSource source) {
  if (!loaded_ || wanted_.size() >= kMaxWanted) return;
  wanted_.emplace(port_guid, source);
  next_timer_.NoLaterThan(timeline_.now());
}

void LinkTracker::OnPortAdded(Guid port_guid, EventSource source) {
  if (busy_) added_during_query_.insert(port_guid);
  Check(port_guid, source);
}

void LinkTracker::OnPortRemoved(Guid port_guid, const NodeMap& before, EventSource source) {
  while (cables_.contains(port_guid)) {
    Disconnect({port_guid, cables_.at(port_guid).front().number}, before, source);
  }
}

std::vector<Event> LinkTracker::Down() const {
  std::vector<Event> down;
  for (const auto& [end, event] : latest_) {
    const End far{event.other->gid.guid, event.other->number};
    // A cable that was moved leaves no link to wait for.
    if (event.type == EventType::kLinkDown && !FarEnd(end) && !FarEnd(far)) down.push_back(event);
  }
  return down;
}

void LinkTracker::Next() {
  if (busy_ || (!all_wanted_ && wanted_.empty())) return;
  SaQuery query{.attribute = link_record::kAttribute, .record_size = link_record::kSize};
  std::optional<Guid> scope;
  EventSource source = EventSource::kQuery;
  if (!std::exchange(all_wanted_, false)) {
    // The directory's LIDs may be about to change.
    if (directory_.updating()) return next_timer_.After(kDirectoryWait);
    auto next = wanted_.upper_bound(last_checked_);  // In turns.
    if (next == wanted_.end()) next = wanted_.begin();
    scope = last_checked_ = next->first;
    source = next->second;
    wanted_.erase(next);
    const std::shared_ptr<const NodeMap> nodes = directory_.Snapshot();
    const Port* port = nodes->ByPortGuid(*scope);
    if (port == nullptr) return next_timer_.Soon();
    query.Where(link_record::kFromLid, Raw(port->lid));
  }
  busy_ = true;
  added_during_query_.clear();
  query_ = sa_.Send(std::move(query), {.priority = scope ? Priority::kBulk : Priority::kBackground},
                    [this, scope, source](const absl::StatusOr<SaRecords>& records) {
                      OnRecords(scope, source, records);
                    });
}

void LinkTracker::OnRecords(std::optional<Guid> scope, EventSource source,
                            const absl::StatusOr<SaRecords>& records) {
  busy_ = false;
  next_timer_.Soon();
  if (records.ok()) {
    Compare(scope, source, *records);
    loaded_ = true;
  } else if (!sa_.health().ok()) {
    wanted_.clear();  // Its return brings a CheckAll.
  } else if (!Is(records.status(), kSaStatus)) {
    all_wanted_ |= !scope;
    next_timer_.After(kRetryInterval);
  }
  if (!scope) checked_all.Emit();
}

void LinkTracker::Compare(std::optional<Guid> scope, EventSource source, const SaRecords& records) {
  const std::shared_ptr<const NodeMap> nodes = directory_.Snapshot();
  const auto end_at = [&](uint64_t lid, uint64_t number) -> std::optional<End> {
    const Port* port = nodes->ByLid(Lid(lid));
    // In a sweep, a new port may have no LID yet, or still one that is another's.
    if (port == nullptr || (port->type != NodeType::kSwitch && port->number != number)) return {};
    return End{port->gid.guid, static_cast<uint8_t>(number)};
  };

  absl::flat_hash_set<End> cabled(records.size());
  for (size_t i = 0; i < records.size(); ++i) {
    using namespace link_record;
    const std::optional<End> from = end_at(kFromLid.Get(records[i]), kFromPort.Get(records[i]));
    const std::optional<End> to = end_at(kToLid.Get(records[i]), kToPort.Get(records[i]));
    if (from) cabled.insert(*from);
    if (to) cabled.insert(*to);
    if (!from || !to || *from == *to || FarEnd(*from) == to) continue;
    Disconnect(*from, *nodes, source);
    Disconnect(*to, *nodes, source);
    Connect(*from, *to, *nodes, source);
  }

  std::vector<End> gone;
  const auto find_gone = [&](Guid guid, const auto& cables) {
    for (const Cable& cable : cables) {
      if (!cabled.contains(End{guid, cable.number}) && !added_during_query_.contains(guid) &&
          !added_during_query_.contains(cable.far_guid)) {
        gone.push_back({guid, cable.number});
      }
    }
  };
  if (!scope) {
    for (const auto& [guid, cables] : cables_) find_gone(guid, cables);
  } else if (const auto found = cables_.find(*scope); found != cables_.end()) {
    find_gone(found->first, found->second);
  }
  std::sort(gone.begin(), gone.end());
  for (const End end : gone) Disconnect(end, *nodes, source);
}

std::optional<LinkTracker::End> LinkTracker::FarEnd(End end) const {
  const auto found = cables_.find(end.guid);
  if (found == cables_.end()) return std::nullopt;
  for (const Cable& cable : found->second) {
    if (cable.number == end.number) return End{cable.far_guid, cable.far_number};
  }
  return std::nullopt;
}

void LinkTracker::Connect(End a, End b, const NodeMap& nodes, EventSource source) {
  cables_[a.guid].push_back({b.guid, b.number, a.number});
  cables_[b.guid].push_back({a.guid, a.number, b.number});
  if (loaded_) Log(EventType::kLinkUp, a, b, nodes, source);
}

void LinkTracker::Disconnect(End end, const NodeMap& nodes, EventSource source) {
  const std::optional<End> far = FarEnd(end);
  if (!far) return;
  for (const End side : {end, *far}) {
    auto& cables = cables_.at(side.guid);
    cables.erase(std::find_if(cables.begin(), cables.end(),
                              [&](const Cable& cable) { return cable.number == side.number; }));
    if (cables.empty()) cables_.erase(side.guid);
  }
  if (loaded_) Log(EventType::kLinkDown, end, *far, nodes, source);
}

void LinkTracker::Log(EventType type, End a, End b, const NodeMap& nodes, EventSource source) {
  const auto rank = [&](End end) {
    return std::pair(nodes.ByPortGuid(end.guid)->type == NodeType::kSwitch, end);
  };
  const auto describe = [&](End end) {
    Port port = *nodes.ByPortGuid(end.guid);
    port.number = end.number;
    return port;
  };
  if (rank(b) < rank(a)) std::swap(a, b);
  Event event{.type = type, .source = source, .port = describe(a), .other = describe(b)};

  const auto recent = [&](const Event& past) { return timeline_.now() - past.at < kFlapMemory; };
  const auto past = latest_.find(a);
  if (past != latest_.end() && recent(past->second) &&
      End{past->second.other->gid.guid, past->second.other->number} == b) {
    event.flaps = past->second.flaps;
  }
  if (type == EventType::kLinkDown) ++event.flaps;

  if (past == latest_.end() && latest_.size() >= kMaxChangedLinks) {
    std::vector<uint64_t> revisions;
    revisions.reserve(latest_.size());
    for (const auto& entry : latest_) revisions.push_back(entry.second.revision);
    const auto cut = revisions.begin() + revisions.size() / 4;
    std::nth_element(revisions.begin(), cut, revisions.end());
    std::erase_if(latest_, [&](const auto& entry) { return entry.second.revision < *cut; });
  }
  changed.Emit();
  latest_.insert_or_assign(a, log_.Append(std::move(event)));
}

}  // namespace ibfab
