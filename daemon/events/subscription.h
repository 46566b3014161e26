#pragma once

#include <deque>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "daemon/events/notice.h"
#include "daemon/sa/client.h"

namespace ibfab {

inline constexpr Reason kReportsTaken{"reports_taken", absl::StatusCode::kAlreadyExists};

struct ReportCounters {
  uint64_t received = 0;  // Not counting the two below.
  uint64_t repeats = 0;
  uint64_t ignored = 0;  // Not from the SM's LID, or with no generic Notice.
};

// Keeps the local port subscribed to every generic trap. Once a second it checks that the SA still
// has the subscription, or else tries again to get one.
//
// Use on the fabric's loop only.
class Subscription {
 public:
  Subscription(Timeline& timeline, Scheduler& scheduler, SaClient& sa, CurrentPort& port);

  // Subscribes afresh, for an SM that is known to be new. `lost` stays silent about the old one.
  void Renew();

  // Unsubscribes for good. `done` runs within kCloseLimit, perhaps at once.
  static constexpr Duration kCloseLimit = 500ms;
  void Close(absl::AnyInvocable<void()> done);

  // OK while subscribed. UNAVAILABLE while waiting for the port or the SA. Any other error, such as
  // kReportsTaken, is a refusal that may last.
  const absl::Status& state() const { return state_; }
  const ReportCounters& counters() const { return counters_; }

  Signal<> state_changed;
  Signal<const Notice&> notice;  // After the Report was acknowledged, and never for a repeat.
  Signal<> lost;                 // The SA has forgotten the subscription, as after a restart.

 private:
  void OnPortChanged(const LocalPort& before);
  void Step();
  absl::Status Claim();
  void Subscribe();
  void Verify();
  void OnVerified(const absl::StatusOr<SaRecords>& records);
  void OnReport(const Address& from, const Mad& report);
  bool IsRepeat(const Mad& report);
  void SetState(absl::Status state);

  Timeline& timeline_;
  Scheduler& scheduler_;
  SaClient& sa_;
  CurrentPort& port_;
  absl::Status state_;
  bool requested_ = false;   // The SA may hold our subscription.
  bool reregister_ = false;  // The SM wants it again even if it does.
  bool closed_ = false;
  Method verify_method_ = Method::kGet;
  ReportCounters counters_;
  absl::flat_hash_set<size_t> seen_;
  std::deque<std::pair<Instant, size_t>> seen_order_;
  Connection claim_;
  Ticket request_;
  Timer step_timer_;
  std::vector<Connection> connections_;
};

}  // namespace ibfab
