#include <algorithm>

#include "absl/strings/str_format.h"
#include "daemon/scheduler/engine.h"

namespace ibfab {
namespace {

constexpr int kMaxDetours = 10;

// The kernel matches a reply on its TID and class alone.
absl::Status CheckSender(const Request& request, const Address& from, const Mad& mad) {
  const bool directed = request.mad.mgmt_class() == MgmtClass::kDirectedSmp;
  if ((directed || from.lid == request.to.lid) && mad.mgmt_class() == request.mad.mgmt_class()) {
    return absl::OkStatus();
  }
  return Fail(kBadReply, absl::StrFormat("LID %d answered a request to LID %d", Raw(from.lid),
                                         Raw(request.to.lid)));
}

absl::Status CheckReply(const Request& request, const Address& from, const Mad& mad) {
  if (absl::Status status = CheckSender(request, from, mad); !status.ok()) return status;
  const uint16_t expected = request.reply_attribute.value_or(request.mad.attribute());
  // A refusal may echo the request's attribute, and comes as a GetResp if the method is unknown. A
  // redirect carries a ClassPortInfo, and may say so.
  const bool refusal = mad.status() != 0;
  const bool attribute_fits = mad.attribute() == expected || mad.status() == kStatusRedirect ||
                              (refusal && mad.attribute() == request.mad.attribute());
  const bool method_fits = mad.method() == ResponseTo(request.mad.method()) ||
                           (refusal && mad.method() == Method::kGetResponse);
  if (attribute_fits && method_fits) return absl::OkStatus();
  return Fail(kBadReply,
              absl::StrFormat("LID %d answered a request for attribute 0x%x with attribute 0x%x, "
                              "method 0x%x",
                              Raw(from.lid), expected, mad.attribute(), mad.Get(Mad::kMethod)));
}

// Where the ClassPortInfo in a redirect points.
absl::StatusOr<Address> Redirected(Address to, const Mad& mad) {
  const size_t rmpp_offset = RmppDataOffset(mad.mgmt_class());
  const Bytes info = Bytes(mad.bytes).subspan(rmpp_offset != 0 ? rmpp_offset : 64);
  const uint64_t lid = BytesAt(28, 2).Get(info);
  const Gid gid = GetGid(BytesAt(8, 16), info);
  if (!IsUnicastLid(lid)) return Fail(kBadReply, "redirected to an address with no LID");
  if (BytesAt(36, 4).Get(info) != kGsiQkey) {
    return Fail(kBadReply, "redirected to another Q_Key, which the kernel cannot send with");
  }
  to.lid = Lid(lid);
  to.qpn = BytesAt(33, 3).Get(info);
  to.sl = BitsAt(25, 0, 4).Get(info);
  if (to.grh && gid != Gid{}) to.grh->gid = gid;
  return to;
}

bool IsFirstSegment(const Mad& mad) {
  return rmpp::TypeOf(mad) == rmpp::Type::kData && mad.Get(rmpp::kSegment) == 1;
}

}  // namespace

void Scheduler::Engine::OnMad(const Address& from, const Mad& mad) {
  ++counters_.mads_received;
  if (!mad.is_response()) {
    const auto claim = claims_.find({mad.mgmt_class(), mad.Get(Mad::kClassVersion), mad.method()});
    if (claim != claims_.end()) claim->second.Emit(from, mad);
  } else if (rmpp::IsActive(mad)) {
    OnPacket(from, mad);
  } else if (Attempt* attempt = FindAttempt(mad.tid())) {
    OnReply(*attempt, from, mad);
  }
}

void Scheduler::Engine::OnReply(Attempt& attempt, const Address& from, const Mad& mad) {
  if (attempt.exchange && attempt.exchange->receiver().started()) return;
  attempt.lane.OnReply(attempt.lid, attempt.sent, timeline_.now());
  absl::Status status = attempt.transaction == nullptr
                            ? absl::CancelledError()
                            : CheckReply(attempt.transaction->request, from, mad);
  if (status.ok()) {
    OnWholeReply(attempt, {.reply = mad});
    return;
  }
  if (attempt.transaction != nullptr) ++counters_.bad_replies;
  RetryOrFail(attempt, std::move(status));
}

void Scheduler::Engine::OnWholeReply(Attempt& attempt, Outcome outcome) {
  Transaction& transaction = *attempt.transaction;
  Request& request = transaction.request;
  Lane& lane = attempt.lane;
  EndAttempt(attempt);

  const uint16_t status = outcome.reply.status();
  const bool may_repeat = request.retry != Retry::kNever && transaction.detours < kMaxDetours;
  if ((status & kStatusBusy) != 0 && may_repeat) {
    ++counters_.busy_replies;
    const Duration pause = std::min<Duration>(4ms * (1 << transaction.detours++), 1s);
    transaction.resume_at = timeline_.now() + Jittered(pause);
    SetTimer(transaction);
  } else if (status == kStatusRedirect && may_repeat && !IsSmp(request.mad.mgmt_class())) {
    ++counters_.redirects;
    ++transaction.detours;
    if (const absl::StatusOr<Address> to = Redirected(request.to, outcome.reply); to.ok()) {
      request.to = *to;
      Enqueue(transaction);
    } else {
      Finish(transaction, {.status = to.status()});
    }
  } else {
    Finish(transaction, std::move(outcome));
  }
  Pump(lane);
}

void Scheduler::Engine::OnPacket(const Address& from, const Mad& mad) {
  Attempt* attempt = FindAttempt(mad.tid());
  if (attempt == nullptr) attempt = AdoptLateReply(from, mad);
  if (attempt != nullptr && attempt->transaction == nullptr) {
    RetryOrFail(*std::exchange(attempt, nullptr), absl::CancelledError());
  }

  if (attempt == nullptr) {
    if (rmpp::TypeOf(mad) != rmpp::Type::kData) return;
    if (const Mad* last_word = ended_.Repeat(from, mad.tid(), timeline_.now())) {
      Respond(from, *last_word);
    } else if (IsFirstSegment(mad) && !ended_.Contains(mad.tid())) {
      // Nobody wants it, and the sender would hold the table for eight seconds.
      outbox_.push_back(rmpp::Refusal(mad, rmpp::Code::kResourcesExhausted));
      FlushOutbox(from, /*last_word=*/true);
    }
    return;
  }

  const Request& request = attempt->transaction->request;
  const bool data = rmpp::TypeOf(mad) == rmpp::Type::kData;
  if (!(data ? CheckReply(request, from, mad) : CheckSender(request, from, mad)).ok()) {
    ++counters_.bad_replies;
    return;
  }
  if (!attempt->exchange) BeginExchange(*attempt);
  attempt->kernel_waits = false;
  AfterExchangeStep(*attempt, attempt->exchange->OnPacket(mad, timeline_.now(), outbox_));
}

// A table that took longer than its timeout is still the answer, and asking again only adds to the
// SA's queue.
Scheduler::Engine::Attempt* Scheduler::Engine::AdoptLateReply(const Address& from, const Mad& mad) {
  const auto late = late_.find(mad.tid());
  if (late == late_.end() || !IsFirstSegment(mad)) return nullptr;
  Transaction& transaction = *late->second;
  Attempt* current = transaction.attempt;
  if (current == nullptr || current->exchange || !CheckReply(transaction.request, from, mad).ok()) {
    return nullptr;
  }
  late_.erase(late);
  const Duration timeout = current->timeout;
  Abandon(*current);
  return &AddAttempt(mad.tid(), transaction, timeout);
}

void Scheduler::Engine::BeginExchange(Attempt& attempt) {
  Request& request = attempt.transaction->request;
  request.mad.Set(Mad::kWholeTid, attempt.tid);
  // Only the transfer lane has receive slots set aside for windows.
  const bool has_room = attempt.lane.kind() == Lane::Kind::kTransfer;
  attempt.exchange = std::make_unique<rmpp::Exchange>(
      request.mad, rmpp::ReceiveLimits{.window = has_room ? uint32_t(limits_.rmpp_window) : 1,
                                       .max_bytes = limits_.max_transfer_bytes,
                                       .stop_on_loss = request.stop_on_loss});
}

void Scheduler::Engine::AfterExchangeStep(Attempt& attempt, absl::Status status) {
  rmpp::Exchange& exchange = *attempt.exchange;
  FlushOutbox(attempt.transaction->request.to, /*last_word=*/!status.ok() || exchange.done());
  if (!status.ok()) {
    ++counters_.transfers_failed;
    RetryOrFail(attempt, std::move(status));
  } else if (exchange.done()) {
    ++counters_.transfers_done;
    OnWholeReply(attempt, {.reply = exchange.receiver().first(),
                           .payload = exchange.receiver().TakePayload()});
  } else if (exchange.deadline() != kNever) {
    attempt.timer.At(exchange.deadline());
  } else {
    attempt.exchange.reset();  // A stray packet began nothing. The attempt's timer still runs.
  }
}

void Scheduler::Engine::FlushOutbox(const Address& to, bool last_word) {
  for (const Mad& mad : outbox_) Respond(to, mad);
  if (last_word && !outbox_.empty()) ended_.Add(to, outbox_.back(), timeline_.now());
  outbox_.clear();
}

}  // namespace ibfab
