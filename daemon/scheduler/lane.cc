#include "daemon/scheduler/lane.h"

#include <algorithm>

namespace ibfab {

Lane::Kind Lane::KindOf(const Request& request) {
  const MgmtClass mgmt_class = request.mad.mgmt_class();
  const Method method = request.mad.method();
  if (IsSmp(mgmt_class)) return Kind::kSmp;
  const bool table = method >= Method::kGetTable && method <= Method::kGetMulti;
  if (RmppDataOffset(mgmt_class) != 0 && (table || request.payload)) return Kind::kTransfer;
  return mgmt_class == MgmtClass::kSa ? Kind::kSa : Kind::kGmp;
}

bool Lane::IsFree(Lid lid) {
  return in_flight_ < window_ && queue_.empty() && DeviceAt(lid).in_flight < per_device_;
}

std::optional<uint64_t> Lane::Next(absl::FunctionRef<bool(uint64_t)> wanted) {
  while (in_flight_ < window_ && !queue_.empty()) {
    const Waiting next = queue_.Pop();
    Device& device = DeviceAt(next.lid);
    if (!wanted(next.id)) {
      Unpark(device);  // It may have been unparked to take the device's free slot.
    } else if (device.in_flight < per_device_) {
      return next.id;
    } else {
      if (!device.parked) device.parked = std::make_unique<FairQueue<Waiting>>();
      device.parked->PushBack(next.terms, next);
    }
  }
  return std::nullopt;
}

void Lane::TakeSlot(Lid lid) {
  ++in_flight_;
  ++DeviceAt(lid).in_flight;
}

void Lane::FreeSlot(Lid lid) {
  --in_flight_;
  Device& device = DeviceAt(lid);
  --device.in_flight;
  Unpark(device);
}

void Lane::Unpark(Device& device) {
  if (!device.parked || device.in_flight >= per_device_) return;
  const Waiting next = device.parked->Pop();
  if (device.parked->empty()) device.parked.reset();
  queue_.PushFront(next.terms, next);
}

Duration Lane::LongestTimeout() const {
  switch (kind_) {
    case Kind::kTransfer:
      return 8s;
    case Kind::kSa:
      return 2s;
    default:
      return 1s;
  }
}

Duration Lane::FirstTimeout(Retry retry, Lid lid) {
  if (retry != Retry::kQuick || kind_ == Kind::kTransfer) return 1s;
  const Duration shortest = kind_ == Kind::kSa ? 10ms : 5ms;
  const Duration expected =
      std::max({shortest, round_trip_ + 4 * variation_, 2 * DeviceAt(lid).round_trip, backoff_});
  return std::min(expected, LongestTimeout());
}

std::optional<Duration> Lane::NextTimeout(Retry retry, int failed, Duration last) const {
  const Duration longest = LongestTimeout();
  if (retry == Retry::kNever || (failed >= 3 && last >= longest)) return std::nullopt;
  return std::min(last * (last < 1s ? 3 : 2), longest);
}

void Lane::OnReply(Lid lid, Instant sent, Instant now) {
  // Each attempt has its own TID, so every reply is a true sample.
  const Duration sample = now - sent;
  if (last_reply_ == Instant()) {
    round_trip_ = sample;
    variation_ = sample / 2;
  }
  variation_ += (std::chrono::abs(round_trip_ - sample) - variation_) / 4;
  round_trip_ += (sample - round_trip_) / 8;
  DeviceAt(lid).round_trip = sample;
  last_reply_ = now;
  backoff_ = {};
}

void Lane::OnSilence(Instant sent, Duration waited) {
  // One silent device says nothing about the others. But if the SA answered nobody meanwhile, it is
  // slow or away, and new queries should wait longer too.
  if (kind_ == Kind::kSa && last_reply_ <= sent) {
    backoff_ = std::max(backoff_, std::min<Duration>(2 * waited, 1s));
  }
}

}  // namespace ibfab
