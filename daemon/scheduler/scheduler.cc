#include "daemon/scheduler/scheduler.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "daemon/scheduler/engine.h"

namespace ibfab {

absl::Status SchedulerLimits::Validate() const {
  // The rest of the 512 is for the port's other users, and for Reports.
  constexpr int64_t kReceiveSlots = 448;
  if (std::min({sa_requests, transfers, rmpp_window, smps, gmps, per_device}) < 1 || queued < 1) {
    return absl::InvalidArgumentError("every window and the queue must hold at least 1");
  }
  if (int64_t{sa_requests} + transfers > 16) {
    return absl::InvalidArgumentError(
        "SA requests and transfers may add up to 16, the most that the kernel sends at once");
  }
  const int64_t slots = int64_t{transfers} * rmpp_window + sa_requests + smps + gmps;
  if (slots > kReceiveSlots) {
    return absl::InvalidArgumentError(absl::StrCat("the windows add up to ", slots,
                                                   " receive slots; the limit is ", kReceiveSlots));
  }
  return absl::OkStatus();
}

Scheduler::Scheduler(Timeline& timeline, const SchedulerLimits& limits, uint32_t seed)
    : engine_(std::make_unique<Engine>(timeline, limits, seed)) {}

Scheduler::~Scheduler() = default;

void Scheduler::Attach(Transport* transport) { engine_->Attach(transport); }

Transport::Listener& Scheduler::listener() { return *engine_; }

Ticket Scheduler::Submit(Request request, Done done) {
  return {engine_.get(), engine_->Submit(std::move(request), std::move(done))};
}

void Scheduler::Resend(Which which, const Address& sa) { engine_->Resend(which, sa); }

absl::StatusOr<Connection> Scheduler::Claim(MgmtClass mgmt_class, uint8_t class_version,
                                            Method method, Handler handler) {
  return engine_->Claim(mgmt_class, class_version, method, std::move(handler));
}

void Scheduler::Respond(const Address& to, const Mad& mad) { engine_->Respond(to, mad); }

const SchedulerLimits& Scheduler::limits() const { return engine_->limits(); }

SchedulerCounters Scheduler::counters() const { return engine_->counters(); }

Ticket& Ticket::operator=(Ticket&& other) noexcept {
  Ticket incoming(std::move(other));
  std::swap(engine_, incoming.engine_);
  std::swap(id_, incoming.id_);
  return *this;
}

Ticket::~Ticket() {
  if (engine_ != nullptr) engine_->Cancel(id_);
}

void Ticket::ExtendDeadline(Instant deadline) {
  if (engine_ != nullptr) engine_->ExtendDeadline(id_, deadline);
}

bool Ticket::on_the_wire() const { return engine_ != nullptr && engine_->OnTheWire(id_); }

}  // namespace ibfab
