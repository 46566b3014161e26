#include "tests/lab/preload/kernel_rmpp.h"

#include <algorithm>

#include "tests/lab/preload/inbox.h"

namespace ibfab::lab {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kWindow = kReceiveSlots / 8;
constexpr uint32_t kPayloadBytes = kMadBytes - kRmppHeaderEnd;
constexpr auto kTransferLimit = 40s;
constexpr auto kMemoryOfComplete = 10s;

Mad Control(const Mad& received, RmppType type, uint8_t status, uint32_t segment, uint32_t window) {
  Mad mad;
  std::copy_n(received.bytes.begin(), DataOffset(received.mad_class()), mad.bytes.begin());
  mad.bytes[3] ^= kResponseBit;
  mad.bytes[24] = 1;
  mad.bytes[25] = type;
  mad.bytes[26] = (mad.bytes[26] & 0xf8) | kActive;
  mad.bytes[27] = status;
  mad.Set<uint32_t>(28, segment);
  mad.Set<uint32_t>(32, window);
  return mad;
}

}  // namespace

RmppStatus CheckRmppHeader(const Mad& mad) {
  if (mad.rmpp_version() != 1) return kUnsupportedVersion;
  const uint8_t status = mad.rmpp_status();
  switch (mad.rmpp_type()) {
    case kData:
      if (status != kNormal) return kIllegalStatus;
      return mad.rmpp_flag(kFirst) == (mad.segment() == 1) ? kNormal : kBadSegmentNumber;
    case kAck:
      if (status != kNormal) return kIllegalStatus;
      return mad.length_or_window() < mad.segment() ? kWindowTooSmall : kNormal;
    case kStop:
      return status == kResourcesExhausted ? kNormal : kIllegalStatus;
    case kAbort:
      return status >= kTotalTimeTooLong && status <= kUnspecified ? kNormal : kIllegalStatus;
    default:
      return kBadType;
  }
}

Mad MakeAbort(const Mad& received, RmppStatus status) {
  return Control(received, kAbort, status, 0, 0);
}

Mad MakeTurnaroundAck(const Mad& received) { return Control(received, kAck, kNormal, 0, 1); }

void RmppSender::Start(std::span<const uint8_t> message, uint32_t opening_window) {
  const size_t offset = DataOffset(message[1]);
  const size_t per_segment = kMadBytes - offset;
  data.assign(message.begin() + offset, message.end());
  segments = std::max<size_t>(1, (data.size() + per_segment - 1) / per_segment);
  window_last = opening_window;
}

void RmppSender::FillNextSegment(Mad& mad) {
  const size_t offset = DataOffset(mad.mad_class());
  const size_t per_segment = kMadBytes - offset;
  const size_t padding = segments * per_segment - data.size();
  const size_t start = sent++ * per_segment;
  const size_t size = std::min(per_segment, data.size() - start);
  std::fill(std::copy_n(data.begin() + start, size, mad.bytes.begin() + offset), mad.bytes.end(),
            0);

  uint32_t length = 0;
  if (sent == 1) length = segments * kPayloadBytes - padding;
  if (sent == segments) length = kPayloadBytes - padding;
  mad.bytes[24] = 1;
  mad.bytes[25] = kData;
  mad.bytes[26] = kActive | (sent == 1 ? kFirst : 0) | (sent == segments ? kLast : 0);
  mad.Set<uint32_t>(28, sent);
  mad.Set<uint32_t>(32, length);
}

RmppReceiver::Step RmppReceiver::OnData(const Packet& packet, Clock::time_point now) {
  const Mad& mad = packet.mad;
  const uint32_t number = mad.segment();
  auto found = transfers_.find(KeyOf(packet));
  if (found == transfers_.end()) {
    if (number != 1) return {};
    Transfer transfer = {.first = packet, .expiry = now + kTransferLimit};
    transfer.message.assign(mad.bytes.begin(), mad.bytes.begin() + DataOffset(mad.mad_class()));
    found = transfers_.emplace(KeyOf(packet), std::move(transfer)).first;
    next_expiry_ = std::min(next_expiry_, now + 1s);
  }
  Transfer& transfer = found->second;
  if (number > transfer.window_last) return {};
  if (number <= transfer.acknowledged || transfer.complete) return {Acknowledge(transfer, mad)};
  if (number <= transfer.in_order) return {};
  if (number > transfer.in_order + 1) {
    transfer.early.emplace(number, mad);
    return {};
  }
  Append(transfer, mad);
  while (!transfer.complete) {
    const auto next = transfer.early.extract(transfer.in_order + 1);
    if (next.empty()) break;
    Append(transfer, next.mapped());
  }
  if (transfer.complete) {
    transfer.expiry = now + kMemoryOfComplete;
    return {Acknowledge(transfer, mad), std::move(transfer.message)};
  }
  if (transfer.in_order < transfer.window_last) return {};
  transfer.window_last += kWindow;
  return {Acknowledge(transfer, mad)};
}

void RmppReceiver::OnTurnaroundAck(const Packet& packet) {
  const auto found = transfers_.find(KeyOf(packet));
  if (found != transfers_.end() && found->second.complete) {
    found->second.response_window = packet.mad.length_or_window();
  }
}

uint32_t RmppReceiver::OpeningWindow(uint16_t agent, const Packet& response) const {
  const Mad& mad = response.mad;
  if (!mad.is_response()) return 1;
  const auto found = transfers_.find({agent, mad.tid(), response.dlid, mad.mad_class(),
                                      mad.class_version(), mad.method() & ~kResponseBit});
  return found == transfers_.end() ? 1 : found->second.response_window;
}

std::vector<Packet> RmppReceiver::Expire(Clock::time_point now) {
  std::vector<Packet> overdue;
  if (now < next_expiry_) return overdue;
  std::erase_if(transfers_, [&](const auto& entry) {
    const Transfer& transfer = entry.second;
    if (transfer.expiry <= now && !transfer.complete) overdue.push_back(transfer.first);
    return transfer.expiry <= now;
  });
  next_expiry_ = transfers_.empty() ? Clock::time_point::max() : now + 1s;
  return overdue;
}

RmppReceiver::Key RmppReceiver::KeyOf(const Packet& packet) {
  const Mad& mad = packet.mad;
  return {packet.agent, mad.tid(), packet.slid, mad.mad_class(), mad.class_version(), mad.method()};
}

void RmppReceiver::Append(Transfer& transfer, const Mad& segment) {
  std::vector<uint8_t>& message = transfer.message;
  message.insert(message.end(), segment.bytes.begin() + DataOffset(segment.mad_class()),
                 segment.bytes.end());
  ++transfer.in_order;
  transfer.complete = segment.rmpp_flag(kLast);
  if (transfer.complete && segment.length_or_window() <= kPayloadBytes) {
    message.resize(message.size() - (kPayloadBytes - segment.length_or_window()));
  }
}

Mad RmppReceiver::Acknowledge(Transfer& transfer, const Mad& received) {
  transfer.acknowledged = transfer.in_order;
  return Control(received, kAck, kNormal, transfer.in_order, transfer.window_last);
}

}  // namespace ibfab::lab
