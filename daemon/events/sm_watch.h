#pragma once

#include <cstdint>
#include <optional>

#include "daemon/events/routing.h"
#include "daemon/sa/client.h"

namespace ibfab {

struct SmIdentity {
  friend bool operator==(const SmIdentity&, const SmIdentity&) = default;

  Guid guid{};
  Lid lid{};
};

// Follows the master SM through its SMInfoRecord, and decides when it has rerouted.
//
// No Report says so: trap 128 is passed on before the sweep begins, and Report 65 and the link
// records show a change before routes are computed. But the record's activity count is the number
// of SMPs that the SM has sent. It runs all through a sweep, with two kinds of pause. While routes
// are computed the SA is locked, so no answer comes. And an SMP may be lost, which costs a known
// time. So the sweep is over once the SA has shown the same count for longer than that.
//
// The count also betrays a sweep that no Report announced, and a restart. An SM whose count means
// less than OpenSM's is served by the time limits.
//
// Use on the fabric's loop only.
class SmWatch {
 public:
  // While the SA answers, routing is never left unsettled for longer.
  static constexpr Duration kSettleLimit = 10s;

  SmWatch(Timeline& timeline, SaClient& sa, CurrentPort& port, Routing& routing,
          Duration quiet_time);

  // Something has happened that the SM has yet to act on. Disturbs routing until it has.
  void ExpectSweep();

  // The SM's records have changed, in a sweep that may not be over. Disturbs routing until it is.
  void NoteChange();

  // The SM has lost its state. `replaced` follows, once, whatever its record shows.
  void NoteRestart();

  // A light sweep, which changes nothing, costs an SMP for each switch.
  void SetSwitchCount(size_t switches) { sweep_size_ = 2 * switches + kSweepMargin; }
  void SetQuietTime(Duration time) { quiet_time_ = time; }

  const std::optional<SmIdentity>& sm() const { return sm_; }

  // After routing was disturbed for it. `before` equals sm() after a restart.
  Signal<const SmIdentity& /*before*/> replaced;
  Signal<> progressed;  // A sweep is under way, and the SM's records may have changed again.
  Signal<> paused;      // A sweep is probably over.

 private:
  static constexpr int64_t kSweepMargin = 8;

  enum class Phase {
    kIdle,
    kFollowing,  // Polling quickly for the end of a sweep.
    kOverdue,    // The sweep has outlasted kSettleLimit.
  };

  void Poll();
  void OnPolled(Instant asked, const absl::StatusOr<SaRecords>& records);
  void OnAnswer(Instant asked, SmIdentity sm, uint32_t activity);
  void Follow();
  void NoteMovement();
  void OnStill(Duration still_for);
  void Finish(Phase next);

  Timeline& timeline_;
  SaClient& sa_;
  CurrentPort& port_;
  Routing& routing_;
  Duration quiet_time_;
  int64_t sweep_size_ = kSweepMargin;  // More SMPs than this are a full sweep.

  std::optional<SmIdentity> sm_;
  uint32_t activity_ = 0;
  bool restarted_ = false;

  Phase phase_ = Phase::kIdle;
  Instant following_since_;
  Instant still_since_;
  int64_t smps_ = 0;  // Sent in the sweep that is being followed.
  bool pause_told_ = false;
  bool sweep_owed_ = false;  // Routing settled without a sweep, so the next one may be for that.

  bool polling_ = false;
  Ticket poll_;
  Timer poll_timer_;
  Connection sa_changed_;
};

}  // namespace ibfab
