#include "daemon/scheduler/engine.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace ibfab {
namespace {

// How long past its timeout we wait for the kernel's word, which does not always come.
constexpr Duration kKernelGrace = 100ms;

// A table's first segment gets through after this too, so there is no need to tie up a slot longer.
constexpr Duration kLongestKernelWait = 2s;

absl::Status PortDown() { return Fail(kPortDown, "the local port is down or has changed"); }

absl::Status CheckRequest(const Request& request) {
  if (request.mad.is_response()) return absl::InvalidArgumentError("the method is a response");
  if (request.payload && RmppDataOffset(request.mad.mgmt_class()) == 0) {
    return absl::InvalidArgumentError("this class cannot carry a transfer");
  }
  return absl::OkStatus();
}

}  // namespace

Scheduler::Engine::Transaction::Transaction(Engine& engine, uint64_t id, Request request, Done done)
    : id(id),
      request(std::move(request)),
      done(std::move(done)),
      lane(engine.lanes_[static_cast<size_t>(Lane::KindOf(this->request))]),
      timer(engine.timeline_, [&engine, this] { engine.OnTransactionTimer(*this); }) {}

Scheduler::Engine::Attempt::Attempt(Engine& engine, uint32_t tid, Transaction& transaction,
                                    Duration timeout)
    : tid(tid),
      transaction(&transaction),
      lane(transaction.lane),
      lid(transaction.request.to.lid),
      sent(engine.timeline_.now()),
      timeout(timeout),
      timer(engine.timeline_, [&engine, this] { engine.OnAttemptTimer(*this); }) {}

Scheduler::Engine::Engine(Timeline& timeline, const SchedulerLimits& limits, uint32_t seed)
    : timeline_(timeline),
      limits_(limits),
      random_(seed),
      lanes_{Lane(Lane::Kind::kSa, limits.sa_requests, limits.sa_requests),
             Lane(Lane::Kind::kTransfer, limits.transfers, limits.transfers),
             Lane(Lane::Kind::kSmp, limits.smps, limits.per_device),
             Lane(Lane::Kind::kGmp, limits.gmps, limits.per_device)},
      last_tid_(random_()) {}

void Scheduler::Engine::Attach(Transport* transport) {
  transport_ = transport;
  claims_.clear();
  while (!attempts_.empty()) EndAttempt(*attempts_.begin()->second);
  for (const auto& [id, transaction] : transactions_) Doom(*transaction, PortDown());
  for (Lane& lane : lanes_) Pump(lane);
}

uint64_t Scheduler::Engine::Submit(Request request, Done done) {
  const uint64_t id = ++last_id_;
  auto& slot = transactions_[id];
  slot = std::make_unique<Transaction>(*this, id, std::move(request), std::move(done));
  Transaction& transaction = *slot;
  if (absl::Status bad = CheckRequest(transaction.request); !bad.ok()) {
    Doom(transaction, std::move(bad));
  } else if (transport_ == nullptr) {
    Doom(transaction, PortDown());
  } else if (transactions_.size() > limits_.queued) {
    ++counters_.refused;
    Doom(transaction, Fail(kQueueFull, absl::StrCat("the MAD queue is full (", limits_.queued,
                                                    " requests); try again later")));
  } else {
    Enqueue(transaction);
  }
  return id;
}

void Scheduler::Engine::Resend(Which which, const Address& sa) {
  std::vector<uint64_t> afresh;
  for (const auto& [id, transaction] : transactions_) {
    if (!transaction->request.follows_sa) continue;
    Attempt* attempt = transaction->attempt;
    if (attempt != nullptr &&
        (which == Which::kAllSent || (transaction->failed > 0 && !attempt->exchange))) {
      Abandon(*attempt);
      transaction->failed = 0;
      afresh.push_back(id);
    }
    if (transaction->attempt == nullptr) transaction->request.to = sa;
  }
  std::ranges::sort(afresh);
  for (const uint64_t id : afresh) Enqueue(*Find(id));
}

void Scheduler::Engine::Cancel(uint64_t id) {
  if (Transaction* transaction = Find(id)) Pump(Remove(*transaction)->lane);
}

void Scheduler::Engine::ExtendDeadline(uint64_t id, Instant deadline) {
  Transaction* transaction = Find(id);
  if (transaction == nullptr || deadline <= transaction->request.terms.deadline) return;
  transaction->request.terms.deadline = deadline;
  SetTimer(*transaction);
}

bool Scheduler::Engine::OnTheWire(uint64_t id) const {
  const Transaction* transaction = Find(id);
  return transaction != nullptr && transaction->attempts > 0;
}

absl::StatusOr<Connection> Scheduler::Engine::Claim(MgmtClass mgmt_class, uint8_t class_version,
                                                    Method method, Handler handler) {
  if (transport_ == nullptr) return PortDown();
  const ClaimKey key{mgmt_class, class_version, method};
  if (!claims_.contains(key)) {
    absl::Status status = transport_->Claim(mgmt_class, class_version, method);
    if (!status.ok()) return status;
  }
  return claims_[key].Connect(std::move(handler));
}

void Scheduler::Engine::Respond(const Address& to, const Mad& mad) {
  // To the peer a failure here is a lost packet, from which it recovers.
  if (transport_ != nullptr && transport_->Send(to, mad, Duration::zero()).ok()) {
    ++counters_.mads_sent;
  }
}

SchedulerCounters Scheduler::Engine::counters() const {
  SchedulerCounters counters = counters_;
  counters.in_flight = attempts_.size();
  counters.queued = transactions_.size();
  for (const auto& [tid, attempt] : attempts_) counters.queued -= attempt->transaction ? 1 : 0;
  return counters;
}

Scheduler::Engine::Transaction* Scheduler::Engine::Find(uint64_t id) const {
  const auto found = transactions_.find(id);
  return found == transactions_.end() ? nullptr : found->second.get();
}

Scheduler::Engine::Attempt* Scheduler::Engine::FindAttempt(uint32_t tid) const {
  const auto found = attempts_.find(tid);
  return found == attempts_.end() ? nullptr : found->second.get();
}

void Scheduler::Engine::Enqueue(Transaction& transaction) {
  SetTimer(transaction);
  const Request& request = transaction.request;
  if (request.terms.deadline > timeline_.now() && transaction.lane.IsFree(request.to.lid)) {
    Send(transaction, transaction.lane.FirstTimeout(request.retry, request.to.lid));
    return;
  }
  transaction.lane.Enqueue({transaction.id, request.to.lid, request.terms});
  Pump(transaction.lane);
}

void Scheduler::Engine::Pump(Lane& lane) {
  const auto wanted = [this](uint64_t id) {
    Transaction* transaction = Find(id);
    if (transaction == nullptr || !transaction->doom.ok()) return false;
    if (transaction->request.terms.deadline > timeline_.now()) return true;
    Doom(*transaction, Fail(kDeadlinePassed, "the deadline passed before the request was sent"));
    return false;
  };
  while (const std::optional<uint64_t> id = lane.Next(wanted)) {
    Transaction& transaction = *Find(*id);
    Send(transaction, lane.FirstTimeout(transaction.request.retry, transaction.request.to.lid));
  }
}

void Scheduler::Engine::Send(Transaction& transaction, Duration timeout) {
  Request& request = transaction.request;
  const Instant now = timeline_.now();
  if (timeout < 500ms) timeout = Jittered(timeout);
  Attempt& attempt = AddAttempt(++last_tid_, transaction, timeout);
  request.mad.Set(Mad::kWholeTid, attempt.tid);

  if (request.payload) {
    BeginExchange(attempt);
    attempt.exchange->SendRequest(*request.payload, timeout, now, outbox_);
    attempt.timer.At(attempt.exchange->deadline());
    FlushOutbox(request.to, /*last_word=*/false);
  } else {
    const Duration kernel_wait = std::min(timeout, kLongestKernelWait);
    absl::Status status = transport_->Send(request.to, request.mad, kernel_wait);
    if (!status.ok()) {
      EndAttempt(attempt);
      Doom(transaction, std::move(status));
      return;
    }
    ++counters_.mads_sent;
    attempt.kernel_waits = true;
    attempt.timer.At(now + kernel_wait + kKernelGrace);
  }
  if (transaction.attempts++ > 0) ++counters_.retries;
}

Scheduler::Engine::Attempt& Scheduler::Engine::AddAttempt(uint32_t tid, Transaction& transaction,
                                                          Duration timeout) {
  auto& attempt = attempts_[tid];
  attempt = std::make_unique<Attempt>(*this, tid, transaction, timeout);
  attempt->lane.TakeSlot(attempt->lid);
  transaction.attempt = attempt.get();
  return *attempt;
}

void Scheduler::Engine::EndAttempt(Attempt& attempt) {
  if (attempt.transaction != nullptr) attempt.transaction->attempt = nullptr;
  attempt.lane.FreeSlot(attempt.lid);
  const uint32_t tid = attempt.tid;
  attempts_.erase(tid);
}

void Scheduler::Engine::Abandon(Attempt& attempt) {
  if (attempt.exchange) {
    attempt.exchange->Cancel(outbox_);
    FlushOutbox(attempt.transaction->request.to, /*last_word=*/true);
  }
  attempt.transaction->attempt = nullptr;
  attempt.transaction = nullptr;
  if (!attempt.kernel_waits) EndAttempt(attempt);
}

void Scheduler::Engine::OnSendTimeout(uint32_t tid) {
  Attempt* attempt = FindAttempt(tid);
  if (attempt != nullptr && attempt->kernel_waits) OnAttemptTimer(*attempt);
}

void Scheduler::Engine::OnAttemptTimer(Attempt& attempt) {
  if (attempt.exchange) {
    AfterExchangeStep(attempt, attempt.exchange->OnDeadline(timeline_.now(), outbox_));
    return;
  }
  if (std::exchange(attempt.kernel_waits, false) && attempt.transaction != nullptr &&
      attempt.timeout > kLongestKernelWait) {
    attempt.timer.At(attempt.sent + attempt.timeout);
    return;
  }
  ++counters_.timeouts;
  attempt.lane.OnSilence(attempt.sent, attempt.timeout);
  if (attempt.transaction != nullptr && attempt.lane.kind() == Lane::Kind::kTransfer) {
    late_[attempt.tid] = attempt.transaction;
    attempt.transaction->late_tids.push_back(attempt.tid);
  }
  RetryOrFail(attempt, Fail(kNoAnswer, absl::StrCat("no answer from LID ", Raw(attempt.lid))));
}

void Scheduler::Engine::RetryOrFail(Attempt& attempt, absl::Status why) {
  Transaction* transaction = attempt.transaction;
  Lane& lane = attempt.lane;
  const Duration waited = attempt.timeout;
  EndAttempt(attempt);
  if (transaction != nullptr) {
    const Request& request = transaction->request;
    const auto timeout = lane.NextTimeout(request.retry, ++transaction->failed, waited);
    if (timeout && !request.stop_on_loss && !Is(why, rmpp::kTransferTooLarge) &&
        request.terms.deadline > timeline_.now()) {
      Send(*transaction, *timeout);
    } else {
      Finish(*transaction, {.status = std::move(why)});
    }
  }
  Pump(lane);
}

void Scheduler::Engine::OnTransactionTimer(Transaction& transaction) {
  if (!transaction.doom.ok()) {
    Finish(transaction, {.status = transaction.doom});
  } else if (transaction.request.terms.deadline <= timeline_.now()) {
    Lane& lane = transaction.lane;
    const char* when = transaction.attempts > 0 ? "an answer came" : "the request was sent";
    Finish(transaction,
           {.status = Fail(kDeadlinePassed, absl::StrCat("the deadline passed before ", when))});
    Pump(lane);
  } else {
    transaction.resume_at = kNever;
    Enqueue(transaction);
  }
}

void Scheduler::Engine::Doom(Transaction& transaction, absl::Status why) {
  transaction.doom.Update(std::move(why));
  SetTimer(transaction);
}

void Scheduler::Engine::SetTimer(Transaction& transaction) {
  transaction.timer.At(transaction.doom.ok()
                           ? std::min(transaction.request.terms.deadline, transaction.resume_at)
                           : timeline_.now());
}

std::unique_ptr<Scheduler::Engine::Transaction> Scheduler::Engine::Remove(
    Transaction& transaction) {
  if (transaction.attempt != nullptr) Abandon(*transaction.attempt);
  for (const uint32_t tid : transaction.late_tids) late_.erase(tid);
  transaction.timer.Cancel();
  return std::move(transactions_.extract(transaction.id).mapped());
}

void Scheduler::Engine::Finish(Transaction& transaction, Outcome outcome) {
  const std::unique_ptr<Transaction> ended = Remove(transaction);
  outcome.attempts = ended->attempts;
  ended->done(outcome);
}

Duration Scheduler::Engine::Jittered(Duration time) { return time + time * (random_() % 64) / 256; }

}  // namespace ibfab
