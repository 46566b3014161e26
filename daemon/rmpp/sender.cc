#include "daemon/rmpp/sender.h"

#include <algorithm>

namespace ibfab::rmpp {
namespace {

constexpr Duration kFirstAckWait = 100ms;  // Doubles with each timeout.
constexpr int kMaxTimeouts = 5;

}  // namespace

Sender::Sender(const Mad& headers, Bytes payload, Instant now, Outbox& out)
    : headers_(headers), payload_(payload), data_offset_(RmppDataOffset(headers.mgmt_class())) {
  const size_t room = kMadSize - data_offset_;
  count_ = std::max<size_t>(1, (payload.size() + room - 1) / room);
  FillWindow(now, out);
}

Code Sender::OnAck(const Mad& ack, Instant now, Outbox& out) {
  const uint32_t segment = ack.Get(kSegment);
  const uint32_t window_last = ack.Get(kWindowLast);
  if (window_last < segment) return Code::kWindowTooSmall;
  if (segment > std::min(count_, window_last_)) return Code::kSegmentTooBig;
  const bool old = segment < acked_ || window_last < window_last_;
  if (old || (segment == acked_ && window_last == window_last_)) return Code::kNormal;

  if (segment > acked_) timeouts_ = 0;
  acked_ = segment;
  sent_ = std::max(sent_, acked_);
  window_last_ = window_last;
  peer_response_time_ = PeerResponseTime(ack);
  FillWindow(now, out);
  return Code::kNormal;
}

Code Sender::OnDeadline(Instant now, Outbox& out) {
  if (++timeouts_ > kMaxTimeouts) return Code::kTooManyRetries;
  // With the window closed, repeating a segment draws the ACK that opens it, should that be lost.
  sent_ = acked_ == window_last_ ? acked_ - 1 : acked_;
  FillWindow(now, out);
  return Code::kNormal;
}

Mad Sender::Segment(uint32_t number) const {
  const size_t room = kMadSize - data_offset_;
  const size_t class_header = data_offset_ - kPayloadOffset;
  const Bytes rest = payload_.subspan((number - 1) * room);
  const Bytes data = rest.first(std::min(room, rest.size()));

  Mad mad = Packet(headers_, Type::kData);
  mad.Set(kSegment, number);
  if (number == 1) {
    mad.Set(kFirst, 1);
    mad.Set(kLength, payload_.size() + count_ * class_header);
  }
  if (number == count_) {
    mad.Set(kLast, 1);
    mad.Set(kLength, data.size() + class_header);
  }
  std::copy(data.begin(), data.end(), mad.bytes.begin() + data_offset_);
  return mad;
}

void Sender::FillWindow(Instant now, Outbox& out) {
  while (sent_ < std::min(window_last_, count_)) out.push_back(Segment(++sent_));
  deadline_ = done() ? kNever : now + peer_response_time_ + kFirstAckWait * (1 << timeouts_);
}

}  // namespace ibfab::rmpp
