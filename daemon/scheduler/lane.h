#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "daemon/scheduler/fair_queue.h"
#include "daemon/scheduler/request.h"

namespace ibfab {

// One kind of traffic: how much of it may be on the wire, who is next, and how long to wait for it.
class Lane {
 public:
  enum class Kind : uint8_t { kSa, kTransfer, kSmp, kGmp };
  static Kind KindOf(const Request& request);

  struct Waiting {
    uint64_t id;
    Lid lid;
    Terms terms;
  };

  Lane(Kind kind, int window, int per_device)
      : kind_(kind), window_(window), per_device_(per_device) {}

  Kind kind() const { return kind_; }
  int in_flight() const { return in_flight_; }

  // Whether a request can go now without passing one that waits.
  bool IsFree(Lid lid);
  void Enqueue(const Waiting& waiting) { queue_.PushBack(waiting.terms, waiting); }

  // The next request that may be sent. Those that are no longer `wanted` are dropped on the way.
  std::optional<uint64_t> Next(absl::FunctionRef<bool(uint64_t)> wanted);

  void TakeSlot(Lid lid);
  void FreeSlot(Lid lid);

  // How long the first attempt waits, and how long the one after `failed` attempts, the last of
  // which waited `last`; nothing if it is time to give up.
  Duration FirstTimeout(Retry retry, Lid lid);
  std::optional<Duration> NextTimeout(Retry retry, int failed, Duration last) const;

  void OnReply(Lid lid, Instant sent, Instant now);
  void OnSilence(Instant sent, Duration waited);

 private:
  struct Device {
    int in_flight = 0;
    Duration round_trip{};
    std::unique_ptr<FairQueue<Waiting>> parked;  // Their turn came while the device was full.
  };

  Device& DeviceAt(Lid lid) {
    if (Raw(lid) >= devices_.size()) devices_.resize(Raw(lid) + 1);
    return devices_[Raw(lid)];
  }
  Duration LongestTimeout() const;
  void Unpark(Device& device);

  Kind kind_;
  int window_;
  int per_device_;
  int in_flight_ = 0;
  FairQueue<Waiting> queue_;
  std::vector<Device> devices_;  // By LID.

  // As TCP estimates them.
  Duration round_trip_ = 10ms;
  Duration variation_ = 10ms;
  Instant last_reply_;
  Duration backoff_{};
};

}  // namespace ibfab
