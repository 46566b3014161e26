#include "daemon/rmpp/exchange.h"

namespace ibfab::rmpp {

Exchange::Exchange(const Mad& request, const ReceiveLimits& limits)
    : request_(request), receiver_(limits) {}

void Exchange::SendRequest(Bytes payload, Duration reply_wait, Instant now, Outbox& out) {
  reply_wait_ = reply_wait;
  sender_.emplace(request_, payload, now, out);
}

absl::Status Exchange::OnPacket(const Mad& mad, Instant now, Outbox& out) {
  if (mad.Get(kVersion) != 1) return Check(Code::kBadVersion, out);
  const Code code = CodeOf(mad);
  switch (TypeOf(mad)) {
    case Type::kData:
      return Check(code == Code::kNormal ? receiver_.OnData(mad, now, out) : Code::kIllegalStatus,
                   out);
    case Type::kAck:
      return Check(code == Code::kNormal ? OnAck(mad, now, out) : Code::kIllegalStatus, out);
    case Type::kStop:
      if (code != Code::kResourcesExhausted) return Check(Code::kIllegalStatus, out);
      return Broken("the peer", code);
    case Type::kAbort:
      if (code < Code::kTookTooLong || code > Code::kUnspecified) {
        return Check(Code::kIllegalStatus, out);
      }
      return Broken("the peer", code);
    default:
      return Check(Code::kBadType, out);
  }
}

Code Exchange::OnAck(const Mad& ack, Instant now, Outbox& out) {
  // Once the reply has begun, the request has arrived, whatever became of its last ACK.
  if (!sender_ || receiver_.started()) return Code::kNormal;
  const Code code = sender_->OnAck(ack, now, out);
  if (code != Code::kNormal || !sender_->done()) return code;
  // Segment 0 turns the transfer round. The reply's window opens with the ACK of its first segment.
  out.push_back(Ack(ack, 0, 1));
  reply_due_ = std::min(reply_due_, now + reply_wait_ + PeerResponseTime(ack));
  return Code::kNormal;
}

absl::Status Exchange::OnDeadline(Instant now, Outbox& out) {
  if (receiver_.started()) return Check(receiver_.OnDeadline(now, out), out);
  return Check(sender_->done() ? Code::kTookTooLong : sender_->OnDeadline(now, out), out);
}

void Exchange::Cancel(Outbox& out) {
  Check(receiver_.started() ? Code::kResourcesExhausted : Code::kUnspecified, out).IgnoreError();
}

Instant Exchange::deadline() const {
  if (receiver_.started() || !sender_) return receiver_.deadline();
  return std::min(sender_->deadline(), reply_due_);
}

absl::Status Exchange::Check(Code code, Outbox& out) {
  if (code == Code::kNormal) return absl::OkStatus();
  Mad answered = request_;
  answered.set_method(Flipped(request_.method()));
  out.push_back(Refusal(receiver_.started() ? receiver_.first() : answered, code));
  if (receiver_.too_large()) return Fail(kTransferTooLarge, "the reply is over the size limit");
  return Broken("we", code);
}

}  // namespace ibfab::rmpp
