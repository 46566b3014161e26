#include "daemon/events/monitor.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/text.h"

namespace ibfab {
namespace {

// Beyond these, reconciliation finds the change.
constexpr size_t kMaxTrappedSwitches = 32;
constexpr size_t kMaxPendingPorts = 65536;

// The SM passes trap 144 on before it has fetched the new description.
constexpr Duration kDescriptionDelay = 250ms;

// How long watchers wait for the links and the subscription, once the ports are known.
constexpr Duration kReadyLimit = 5s;

}  // namespace

Event EventSnapshot::operator[](size_t index) const {
  Event event = index < others.size() ? others[index]
                                      : Event{.type = EventType::kPortUp,
                                              .port = nodes->ports()[index - others.size()]};
  if (event.revision == 0) event.time = time;
  event.revision = 0;
  return event;
}

EventMonitor::EventMonitor(Timeline& timeline, Scheduler& scheduler, SaClient& sa,
                           CurrentPort& port, Directory& directory, Routing& routing,
                           const EventSettings& settings)
    : timeline_(timeline),
      sa_(sa),
      port_(port),
      directory_(directory),
      log_(timeline, settings.history),
      subscription_(timeline, scheduler, sa, port),
      sm_watch_(timeline, sa, port, routing, settings.sm_quiet_time),
      links_(timeline, sa, directory, log_),
      groups_(sa, log_),
      reconciler_(timeline, directory, links_, groups_, settings.reconcile_interval),
      description_timer_(timeline,
                         [this] {
                           for (Guid guid : std::exchange(redescribed_, {})) {
                             directory_.Refresh(guid);
                           }
                         }),
      ready_timer_(timeline, [this] { BecomeReady(); }) {
  connections_ = {
      subscription_.notice.Connect([this](const Notice& notice) { OnNotice(notice); }),
      subscription_.lost.Connect([this] { sm_watch_.NoteRestart(); }),
      subscription_.state_changed.Connect([this] { CheckReady(); }),
      sm_watch_.replaced.Connect([this](const SmIdentity& before) { OnSmReplaced(before); }),
      sm_watch_.progressed.Connect([this] {
        for (Guid guid : trapped_switches_) links_.Check(guid, EventSource::kReport);
      }),
      sm_watch_.paused.Connect([this] {
        trapped_switches_.clear();
        reconciler_.Request();
      }),
      links_.changed.Connect([this] { sm_watch_.NoteChange(); }),
      links_.checked_all.Connect([this] { CheckReady(); }),
      directory.changed.Connect([this](const NodeMap* before, const NodeMap& after) {
        OnDirectoryChanged(before, after);
      }),
      directory.loaded.Connect([this] {
        if (!directory_.updating()) reported_.clear();
      }),
      sa.health_changed.Connect([this] { OnSaHealth(); }),
      port.changed.Connect([this](const LocalPort& before) { OnLocalPortChanged(before); }),
      port.reregister.Connect([this] {
        if (nodes_ != nullptr) sm_watch_.ExpectSweep();
      }),
  };
  if (const auto nodes = directory.Snapshot()) {
    OnDirectoryChanged(nullptr, *nodes);
    reconciler_.RequestUrgently();
  }
}

void EventMonitor::Configure(const EventSettings& settings) {
  log_.SetCapacity(settings.history);
  sm_watch_.SetQuietTime(settings.sm_quiet_time);
  reconciler_.SetInterval(settings.reconcile_interval);
}

std::shared_ptr<const EventSnapshot> EventMonitor::Snapshot() {
  if (auto shared = snapshot_.lock();
      shared != nullptr && snapshot_revision_ == log_.last() && shared->nodes == nodes_) {
    return shared;
  }
  std::vector<Event> others = {SaEvent()};
  if (sm()) others.push_back({.type = EventType::kSmChanged, .port = sm()});
  for (const Gid& group : groups_.groups()) {
    others.push_back({.type = EventType::kGroupCreated, .group = group});
  }
  std::ranges::move(links_.Down(), std::back_inserter(others));
  auto snapshot = std::make_shared<const EventSnapshot>(
      EventSnapshot{WallTime::clock::now(), std::move(others), nodes_});
  snapshot_ = snapshot;
  snapshot_revision_ = log_.last();
  return snapshot;
}

std::optional<Port> EventMonitor::sm() const {
  if (!sm_watch_.sm()) return std::nullopt;
  return Describe(sm_watch_.sm()->guid, sm_watch_.sm()->lid);
}

void EventMonitor::OnNotice(const Notice& notice) {
  const Port issuer = Describe(notice.issuer_gid.guid, notice.issuer_lid);
  EventType type = EventType::kTrap;
  switch (notice.trap) {
    case Trap::kPortUp:
    case Trap::kPortDown:
      return OnPortReport(notice.subject, notice.trap == Trap::kPortUp);
    case Trap::kGroupCreated:
    case Trap::kGroupDeleted:
      return groups_.OnReport(notice.subject, notice.trap == Trap::kGroupCreated);
    case Trap::kUnpath:
    case Trap::kRepath:
      sm_watch_.NoteChange();
      break;
    case Trap::kLinkState:
      type = EventType::kLinkTrap;
      sm_watch_.ExpectSweep();
      if (trapped_switches_.size() < kMaxTrappedSwitches) trapped_switches_.insert(issuer.gid.guid);
      break;
    case Trap::kLocalChange:
      type = EventType::kCapabilitiesChanged;
      if (notice.description_changed && redescribed_.size() < kMaxPendingPorts) {
        redescribed_.insert(issuer.gid.guid);
        description_timer_.NoLaterThan(timeline_.now() + kDescriptionDelay);
      }
      if (!notice.capabilities_changed) return;
      break;
  }
  log_.Append({.type = type,
               .source = EventSource::kReport,
               .port = issuer,
               .trap = static_cast<uint16_t>(notice.trap),
               .detail = notice.detail});
}

void EventMonitor::OnPortReport(const Gid& gid, bool up) {
  // Also for a port that is as the Report says: a late repeat may have overtaken newer news, and
  // the reconciliation that follows puts that right.
  sm_watch_.ExpectSweep();
  const auto earlier = reported_.find(gid.guid);
  const bool known = nodes_ != nullptr && nodes_->ByPortGuid(gid.guid) != nullptr;
  if (!up && !known && earlier != reported_.end() && earlier->second) {
    // It came and went before the SA could be asked about it.
    for (const EventType type : {EventType::kPortUp, EventType::kPortDown}) {
      log_.Append({.type = type, .source = EventSource::kReport, .port = Port{.gid = gid}});
    }
  }
  if (up == known) {
    reported_.erase(gid.guid);
  } else if (reported_.size() < kMaxPendingPorts) {
    reported_[gid.guid] = up;
  }
  up ? directory_.Refresh(gid.guid) : directory_.Remove(gid.guid);
}

void EventMonitor::OnDirectoryChanged(const NodeMap* before, const NodeMap& after) {
  nodes_ = directory_.Snapshot();
  sm_watch_.SetSwitchCount(std::ranges::count(after.ports(), NodeType::kSwitch, &Port::type));
  if (before == nullptr) return ready_timer_.After(kReadyLimit);

  const auto log_port = [&](const Port& port, bool up) {
    const auto report = reported_.find(port.gid.guid);
    const bool reported = report != reported_.end() && report->second == up;
    if (reported) reported_.erase(report);
    const EventSource source = reported ? EventSource::kReport : EventSource::kQuery;
    sm_watch_.NoteChange();
    log_.Append(
        {.type = up ? EventType::kPortUp : EventType::kPortDown, .source = source, .port = port});
    return source;
  };
  for (const Port& port : before->ports()) {
    if (after.ByPortGuid(port.gid.guid) != nullptr) continue;
    links_.OnPortRemoved(port.gid.guid, *before, log_port(port, false));
  }
  for (const Port& port : after.ports()) {
    const Port* old = before->ByPortGuid(port.gid.guid);
    if (old == nullptr) {
      links_.OnPortAdded(port.gid.guid, log_port(port, true));
      continue;
    }
    if (old->lid != port.lid || old->lmc != port.lmc || old->gid != port.gid) {
      sm_watch_.NoteChange();
      log_.Append({.type = EventType::kLidChanged, .port = port, .other = *old});
    }
    if (old->description != port.description) {
      log_.Append({.type = EventType::kDescriptionChanged,
                   .port = port,
                   .other = *old,
                   .detail = absl::StrCat("was ", Quoted(old->description))});
    }
  }
}

void EventMonitor::OnSmReplaced(const SmIdentity& before) {
  sa_.OnNewSm();
  subscription_.Renew();
  reconciler_.RequestUrgently();
  log_.Append({.type = EventType::kSmChanged,
               .port = sm(),
               .other = Describe(before.guid, before.lid),
               .detail = before.guid == sm_watch_.sm()->guid ? "restarted" : "replaced"});
}

void EventMonitor::OnSaHealth() {
  // The SA's first answer is no news.
  if (nodes_ == nullptr || sa_up_ == sa_.health().ok()) return;
  sa_up_ = !sa_up_;
  log_.Append(SaEvent());
}

Event EventMonitor::SaEvent() const {
  return {.type = sa_up_ ? EventType::kSaUp : EventType::kSaDown,
          .detail = Printable(sa_.health().message())};
}

void EventMonitor::OnLocalPortChanged(const LocalPort& before) {
  const LocalPort& now = port_.get();
  if (nodes_ == nullptr || (!before.active() && !now.active())) return;
  sm_watch_.ExpectSweep();

  LocalPort same_sm = before;  // A new SM has an event of its own.
  same_sm.sm_lid = now.sm_lid;
  same_sm.sm_sl = now.sm_sl;
  if (same_sm == now) return;
  const LocalPort& subject = now.active() ? now : before;
  log_.Append({.type = !now.active()     ? EventType::kLocalPortDown
                       : before.active() ? EventType::kLocalPortChanged
                                         : EventType::kLocalPortUp,
               .source = EventSource::kLocal,
               .port = Describe(subject.gid.guid, subject.lid),
               .detail = Printable(absl::StrCat(now.name(), " is ", ToString(now.state)))});
}

void EventMonitor::CheckReady() {
  if (links_.loaded() && !absl::IsUnavailable(subscription_.state())) BecomeReady();
}

void EventMonitor::BecomeReady() {
  if (!std::exchange(ready_, true)) became_ready.Emit();
}

Port EventMonitor::Describe(Guid guid, Lid lid) const {
  const Port* known = nullptr;
  if (nodes_ != nullptr) known = guid != Guid{} ? nodes_->ByPortGuid(guid) : nodes_->ByLid(lid);
  Port port = known != nullptr ? *known : Port{.gid = {port_.get().gid.prefix, guid}};
  port.lid = lid;
  return port;
}

}  // namespace ibfab
