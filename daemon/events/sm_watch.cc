#include "daemon/events/sm_watch.h"

#include <utility>

#include "daemon/events/layouts.h"

namespace ibfab {
namespace {

constexpr Duration kIdlePoll = 1s;
constexpr Duration kQuickPoll = 25ms;
constexpr Duration kPause = 100ms;

// An idle SM still answers its standbys, and some count a heartbeat.
constexpr int64_t kIdleSmps = 2;

// OpenSM takes back the count of an SMP that it failed to send.
constexpr int64_t kUnsentSmps = 16;

}  // namespace

SmWatch::SmWatch(Timeline& timeline, SaClient& sa, CurrentPort& port, Routing& routing,
                 Duration quiet_time)
    : timeline_(timeline),
      sa_(sa),
      port_(port),
      routing_(routing),
      quiet_time_(quiet_time),
      poll_timer_(timeline, [this] { Poll(); }),
      sa_changed_(sa.health_changed.Connect([this] {
        // Time in which the SA was away shows nothing about the SM.
        following_since_ = timeline_.now();
        NoteMovement();
        poll_timer_.Soon();
      })) {
  poll_timer_.Soon();
}

void SmWatch::ExpectSweep() {
  NoteChange();
  NoteMovement();
  smps_ = 0;
}

void SmWatch::NoteChange() {
  Follow();
  if (!routing_.settled()) return;
  following_since_ = timeline_.now();
  routing_.Disturb();
}

void SmWatch::NoteRestart() {
  restarted_ = true;
  ExpectSweep();
  poll_timer_.Soon();  // In place of any poll that the old SM may yet answer.
}

void SmWatch::Follow() {
  if (phase_ == Phase::kFollowing) return;
  phase_ = Phase::kFollowing;
  following_since_ = timeline_.now();
  smps_ = 0;
  NoteMovement();
  if (!polling_) poll_timer_.NoLaterThan(timeline_.now() + kQuickPoll);
}

void SmWatch::NoteMovement() {
  still_since_ = timeline_.now();
  pause_told_ = false;
}

void SmWatch::Poll() {
  poll_ = {};
  polling_ = sa_.health().ok();
  if (!polling_) return;  // Its return brings the next poll.
  SaQuery query{.method = Method::kGet,
                .attribute = sm_info_record::kAttribute,
                .record_size = sm_info_record::kSize};
  query.Where(sm_info_record::kLid, Raw(port_.get().sm_lid));
  poll_ = sa_.Send(std::move(query), {},
                   [this, asked = timeline_.now()](const absl::StatusOr<SaRecords>& records) {
                     OnPolled(asked, records);
                   });
}

void SmWatch::OnPolled(Instant asked, const absl::StatusOr<SaRecords>& records) {
  const bool answered = records.ok() && !records->empty();
  if (answered) {
    const Bytes record = (*records)[0];
    OnAnswer(asked,
             {Guid{sm_info_record::kGuid.Get(record)}, Lid(sm_info_record::kLid.Get(record))},
             sm_info_record::kActivity.Get(record));
  }
  if (phase_ == Phase::kFollowing && sa_.health().ok() &&
      timeline_.now() - following_since_ >= kSettleLimit) {
    Finish(Phase::kOverdue);
  }
  polling_ = false;
  poll_timer_.NoLaterThan(timeline_.now() +
                          (answered && phase_ == Phase::kFollowing ? kQuickPoll : kIdlePoll));
}

void SmWatch::OnAnswer(Instant asked, SmIdentity sm, uint32_t activity) {
  const std::optional<SmIdentity> before = std::exchange(sm_, sm);
  const bool restarted = std::exchange(restarted_, false);
  const int64_t sent = static_cast<int32_t>(activity - activity_);
  // While following, a trickle adds up until it counts as movement.
  if (phase_ == Phase::kFollowing && before == sm && !restarted && sent >= -kUnsentSmps &&
      sent <= kIdleSmps) {
    return OnStill(asked - still_since_);
  }
  activity_ = activity;
  if (!before) return NoteMovement();

  if (*before != sm || restarted || sent < -kUnsentSmps) {
    ExpectSweep();
    smps_ = activity;
    return replaced.Emit(*before);
  }
  if (phase_ == Phase::kOverdue) {
    if (sent > sweep_size_) return;
    phase_ = Phase::kIdle;
    if (std::exchange(sweep_owed_, false)) routing_.Settle();
    return paused.Emit();
  }
  if (phase_ == Phase::kIdle) {
    if (sent <= sweep_size_) return;
    // A sweep alone is no cause to empty the cache: some SMs make full ones on a timer.
    sweep_owed_ ? NoteChange() : Follow();
  }
  smps_ += sent;
  NoteMovement();
  progressed.Emit();
}

void SmWatch::OnStill(Duration still_for) {
  if (still_for >= kPause && !std::exchange(pause_told_, true)) paused.Emit();
  if (still_for >= quiet_time_) Finish(Phase::kIdle);
}

void SmWatch::Finish(Phase next) {
  phase_ = next;
  if (next == Phase::kOverdue) paused.Emit();
  if (routing_.settled()) return;
  sweep_owed_ = next == Phase::kOverdue || smps_ <= sweep_size_;
  routing_.Settle();
}

}  // namespace ibfab
