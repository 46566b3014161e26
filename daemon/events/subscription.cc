#include "daemon/events/subscription.h"

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "common/units.h"
#include "daemon/events/layouts.h"

namespace ibfab {
namespace {

constexpr Duration kStepInterval = 1s;
constexpr Duration kRefusedInterval = 30s;  // Each refusal is an error line in the SM's log.
constexpr uint16_t kTooManyRecords = 0x0400;

// The SA repeats a Report for under a second by default.
constexpr Duration kRepeatWindow = 10s;
constexpr size_t kMaxRemembered = 65536;

absl::Status Waiting() { return absl::UnavailableError("waiting for the SA"); }

// An unsubscription must repeat every field of the subscription.
SaQuery InformInfo(bool subscribe) {
  using namespace inform_info;
  SaQuery query{.method = Method::kSet, .attribute = kAttribute};
  query.record.resize(kSize);
  for (const Field wildcard : {kFirstLid, kType, kTrap, kProducer}) {
    wildcard.Set(query.record, wildcard.ones());
  }
  kIsGeneric.Set(query.record, 1);
  kSubscribe.Set(query.record, subscribe ? 1 : 0);
  kQpn.Set(query.record, 1);
  kResponseTime.Set(query.record, TimeCode(1s));
  return query;
}

// Other programs on this port may have subscriptions of their own, from other queue pairs.
bool HasOurs(const SaRecords& records) {
  using namespace inform_info;
  for (size_t i = 0; i < records.size(); ++i) {
    const Bytes info = records[i].subspan(inform_info_record::kInfoOffset);
    // The QPN reads as 0 without the SM's key.
    if (kIsGeneric.Get(info) == 1 && kTrap.Get(info) == kTrap.ones() && kQpn.Get(info) <= 1) {
      return true;
    }
  }
  return false;
}

}  // namespace

Subscription::Subscription(Timeline& timeline, Scheduler& scheduler, SaClient& sa,
                           CurrentPort& port)
    : timeline_(timeline),
      scheduler_(scheduler),
      sa_(sa),
      port_(port),
      state_(Waiting()),
      step_timer_(timeline, [this] { Step(); }) {
  connections_ = {
      port.changed.Connect([this](const LocalPort& before) { OnPortChanged(before); }),
      port.reregister.Connect([this] {
        reregister_ = true;
        step_timer_.Soon();
      }),
      sa.health_changed.Connect([this] { step_timer_.Soon(); }),
  };
  step_timer_.Soon();
}

void Subscription::Renew() {
  if (closed_) return;
  request_ = {};
  if (state_.ok()) SetState(Waiting());
  step_timer_.Soon();
}

void Subscription::Close(absl::AnyInvocable<void()> done) {
  closed_ = true;
  connections_.clear();
  request_ = {};
  if (!requested_ || !port_.get().active()) return done();
  request_ = sa_.Send(InformInfo(false), {.deadline = timeline_.now() + kCloseLimit},
                      [done = std::move(done)](const auto&) mutable { done(); });
}

void Subscription::OnPortChanged(const LocalPort& before) {
  const LocalPort& now = port_.get();
  // The transport may be new. Claiming again in this turn leaves no moment for a Report to be lost.
  claim_ = nullptr;
  const bool claimed = now.active() && Claim().ok();
  if (!claimed) requested_ = false;
  // The SA ties a subscription to the address that it came from.
  if (!claimed || now.gid != before.gid || now.lid != before.lid || now.sm_lid != before.sm_lid ||
      now.pkeys != before.pkeys) {
    Renew();
  }
}

void Subscription::Step() {
  if (closed_) return;
  request_ = {};
  if (!sa_.health().ok()) return;  // Its return brings the next step.
  if (absl::Status claimed = Claim(); !claimed.ok()) {
    step_timer_.After(kStepInterval);
    return SetState(std::move(claimed));
  }
  state_.ok() ? Verify() : Subscribe();
}

absl::Status Subscription::Claim() {
  if (claim_ != nullptr) return absl::OkStatus();
  absl::StatusOr<Connection> claim =
      scheduler_.Claim(MgmtClass::kSa, kSaClassVersion, Method::kReport,
                       [this](const Address& from, const Mad& mad) { OnReport(from, mad); });
  if (absl::IsAlreadyExists(claim.status())) {
    return Fail(kReportsTaken,
                absl::StrCat("another process receives the SA's Reports on ", port_.get().name()));
  }
  if (claim.ok()) claim_ = *claim;
  return claim.status();
}

void Subscription::Subscribe() {
  reregister_ = false;
  requested_ = true;
  request_ = sa_.Send(InformInfo(true), {}, [this](const absl::StatusOr<SaRecords>& reply) {
    const bool refused = Is(reply.status(), kSaStatus);
    step_timer_.After(refused ? kRefusedInterval : kStepInterval);
    if (!refused) return SetState(reply.ok() ? absl::OkStatus() : Waiting());
    requested_ = false;
    SetState(Fail(kSaStatus, absl::StrCat("asked for Reports, ", reply.status().message()),
                  MadStatusOf(reply.status())));
  });
}

void Subscription::Verify() {
  SaQuery query{.method = verify_method_,
                .attribute = inform_info_record::kAttribute,
                .record_size = inform_info_record::kSize};
  query.Where(inform_info_record::kSubscriber, port_.get().gid);
  request_ = sa_.Send(std::move(query), {},
                      [this](const absl::StatusOr<SaRecords>& records) { OnVerified(records); });
}

void Subscription::OnVerified(const absl::StatusOr<SaRecords>& records) {
  if (verify_method_ == Method::kGet && MadStatusOf(records.status()) == kTooManyRecords) {
    verify_method_ = Method::kGetTable;
    return Verify();
  }
  if (records.ok() && !HasOurs(*records)) {
    Renew();
    return lost.Emit();
  }
  // The record is optional. An SA that will not show it is simply asked again, which is harmless.
  if (reregister_ || Is(records.status(), kSaStatus)) return Subscribe();
  step_timer_.After(kStepInterval);
}

void Subscription::OnReport(const Address& from, const Mad& report) {
  Mad response = report;
  response.set_method(ResponseTo(Method::kReport));
  scheduler_.Respond(from, response);

  const std::optional<Notice> parsed = ParseReport(report);
  if (!parsed || from.lid != port_.get().sm_lid) {
    ++counters_.ignored;
  } else if (IsRepeat(report)) {
    ++counters_.repeats;
  } else {
    ++counters_.received;
    notice.Emit(*parsed);
  }
}

// A repeat is the same MAD, TID included. The same news under a new TID is a new event.
bool Subscription::IsRepeat(const Mad& report) {
  while (!seen_order_.empty() && (seen_order_.size() >= kMaxRemembered ||
                                  timeline_.now() - seen_order_.front().first > kRepeatWindow)) {
    seen_.erase(seen_order_.front().second);
    seen_order_.pop_front();
  }
  const size_t digest = absl::HashOf(report.bytes);
  if (!seen_.insert(digest).second) return true;
  seen_order_.emplace_back(timeline_.now(), digest);
  return false;
}

void Subscription::SetState(absl::Status state) {
  if (state == state_) return;
  state_ = std::move(state);
  if (!state_.ok()) {  // A new SM may use the old one's TIDs.
    seen_.clear();
    seen_order_.clear();
  }
  state_changed.Emit();
}

}  // namespace ibfab
