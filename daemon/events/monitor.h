#pragma once

#include <memory>
#include <vector>

#include "daemon/events/reconciler.h"
#include "daemon/events/settings.h"
#include "daemon/events/sm_watch.h"
#include "daemon/events/subscription.h"

namespace ibfab {

// The fabric's state just after one revision of the log.
struct EventSnapshot {
  size_t size() const { return others.size() + nodes->ports().size(); }
  Event operator[](size_t index) const;

  WallTime time;
  std::vector<Event> others;
  std::shared_ptr<const NodeMap> nodes;
};

// Hears of every change to one fabric and acts on it, in this order: disturbs routing, corrects the
// directory, and logs an event. Port events are the directory's changes, whatever caused those, so
// each is logged once and a subscriber never knows more than the directory does.
//
// Use on the fabric's loop only.
class EventMonitor {
 public:
  EventMonitor(Timeline& timeline, Scheduler& scheduler, SaClient& sa, CurrentPort& port,
               Directory& directory, Routing& routing, const EventSettings& settings);

  void Configure(const EventSettings& settings);

  // Whether the fabric's first state is known, so that changes from now on will be noticed.
  bool ready() const { return ready_; }
  Signal<> became_ready;

  // Only when ready. Callers at the same revision share one.
  std::shared_ptr<const EventSnapshot> Snapshot();

  EventLog& log() { return log_; }
  Subscription& subscription() { return subscription_; }
  std::optional<Port> sm() const;
  uint64_t reconciliations() const { return reconciler_.rounds(); }

 private:
  void OnNotice(const Notice& notice);
  void OnPortReport(const Gid& gid, bool up);
  void OnDirectoryChanged(const NodeMap* before, const NodeMap& after);
  void OnSmReplaced(const SmIdentity& before);
  void OnSaHealth();
  void OnLocalPortChanged(const LocalPort& before);
  void CheckReady();
  void BecomeReady();
  Event SaEvent() const;
  Port Describe(Guid guid, Lid lid) const;

  Timeline& timeline_;
  SaClient& sa_;
  CurrentPort& port_;
  Directory& directory_;
  EventLog log_;
  Subscription subscription_;
  SmWatch sm_watch_;
  LinkTracker links_;
  GroupTracker groups_;
  Reconciler reconciler_;

  std::shared_ptr<const NodeMap> nodes_;  // As far as the log has told.
  std::weak_ptr<const EventSnapshot> snapshot_;
  uint64_t snapshot_revision_ = 0;
  bool ready_ = false;
  bool sa_up_ = true;

  // Ports whose Report the directory has yet to reflect, and whether it said that they are up.
  absl::flat_hash_map<Guid, bool> reported_;
  absl::flat_hash_set<Guid> trapped_switches_;  // Since the SM last paused.
  absl::flat_hash_set<Guid> redescribed_;
  Timer description_timer_;
  Timer ready_timer_;
  std::vector<Connection> connections_;
};

}  // namespace ibfab
