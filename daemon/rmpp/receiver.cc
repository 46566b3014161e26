#include "daemon/rmpp/receiver.h"

#include <algorithm>

namespace ibfab::rmpp {
namespace {

// Linux sends again after two seconds, and OpenSM lets it do so three times.
constexpr Duration kIdleLimit = 9s;

// A lost ACK would cost those two seconds too, so it is repeated, each time four times later.
constexpr Duration kFirstAckRepeat = 10ms;

// For stop_on_loss. A pause may be only a busy sender; a gap is nearly always a loss.
constexpr Duration kGapLimit = 10ms;
constexpr Duration kPauseLimit = 80ms;

}  // namespace

Code Receiver::OnData(const Mad& mad, Instant now, Outbox& out) {
  const uint32_t number = mad.Get(kSegment);
  if (number == 0 || (number == 1) != (mad.Get(kFirst) != 0)) return Code::kBadFirst;
  if (number <= acked_) {
    Acknowledge(out);
    return Code::kNormal;
  }
  if (number <= in_order_ || number > window_last_ || held_[number % limits_.window]) {
    return Code::kNormal;
  }
  if (const Code code = CheckLength(mad, number); code != Code::kNormal) return code;

  const size_t data_offset = RmppDataOffset(mad.mgmt_class());
  const size_t room = kMadSize - data_offset;
  if (number == 1) first_ = mad;
  const bool had_gap = highest_ > in_order_;
  if (number > highest_) {
    highest_ = number;
    payload_.resize(number * room);
  }
  std::copy_n(mad.bytes.begin() + data_offset, room, payload_.begin() + (number - 1) * room);

  const uint32_t before = in_order_;
  held_[number % limits_.window] = true;
  while (held_[(in_order_ + 1) % limits_.window]) held_[++in_order_ % limits_.window] = false;
  if (number == 1 || done() || in_order_ - acked_ >= (limits_.window + 1) / 2) Acknowledge(out);

  ack_interval_ = kFirstAckRepeat;
  next_ack_ = now + ack_interval_;
  if (!limits_.stop_on_loss) {
    give_up_ = now + kIdleLimit + PeerResponseTime(mad);
  } else if (in_order_ > before || !had_gap) {
    give_up_ = now + (highest_ > in_order_ ? kGapLimit : kPauseLimit);
  }
  return Code::kNormal;
}

Code Receiver::CheckLength(const Mad& mad, uint32_t number) {
  const size_t room = kMadSize - RmppDataOffset(mad.mgmt_class());
  const size_t class_header = kFullLength - room;
  const size_t length = mad.Get(kLength);
  const bool last = mad.Get(kLast) != 0;

  // The first segment gives the whole length, or 0 for unknown. The last gives its own.
  if (last || (number == 1 && length != 0)) {
    if (length == 0) return Code::kBadLength;
    const uint32_t count = last ? number : (length + kFullLength - 1) / kFullLength;
    const size_t last_length = last ? length : length - (count - 1) * kFullLength;
    if (last_length < class_header || last_length > kFullLength) return Code::kBadLength;
    const size_t size = (count - 1) * room + last_length - class_header;
    if (count < highest_ || (count_ != 0 && (count != count_ || size != size_))) {
      return Code::kBadLength;
    }
    count_ = count;
    size_ = size;
  }
  if (count_ != 0 && (number > count_ || (number == count_) != last)) return Code::kBadLength;

  too_large_ = (count_ != 0 ? size_ : number * room) > limits_.max_bytes;
  if (too_large_) return Code::kResourcesExhausted;
  if (number == 1) payload_.reserve(count_ * room);
  return Code::kNormal;
}

Code Receiver::OnDeadline(Instant now, Outbox& out) {
  if (now >= give_up_) {
    return limits_.stop_on_loss ? Code::kResourcesExhausted : Code::kTookTooLong;
  }
  Acknowledge(out);
  ack_interval_ = std::min<Duration>(ack_interval_ * 4, 1s);
  next_ack_ = now + ack_interval_;
  return Code::kNormal;
}

void Receiver::Acknowledge(Outbox& out) {
  acked_ = in_order_;
  window_last_ = in_order_ + limits_.window;
  out.push_back(Ack(first_, acked_, window_last_));
}

std::vector<uint8_t> Receiver::TakePayload() {
  payload_.resize(size_);
  return std::move(payload_);
}

}  // namespace ibfab::rmpp
