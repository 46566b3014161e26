#pragma once

#include "daemon/rmpp/packet.h"

namespace ibfab::rmpp {

struct ReceiveLimits {
  uint32_t window = 64;
  size_t max_bytes = 64 << 20;
  bool stop_on_loss = false;  // Give up on a gap or a pause within tens of milliseconds.
};

// Reassembles one transfer. It keeps segments that come out of order, and acknowledges at each half
// window so that the sender need never wait. Any code but kNormal ends the transfer, and the caller
// tells the peer.
class Receiver {
 public:
  explicit Receiver(const ReceiveLimits& limits) : limits_(limits), held_(limits.window) {}

  // Segments before the first are ignored.
  [[nodiscard]] Code OnData(const Mad& mad, Instant now, Outbox& out);
  [[nodiscard]] Code OnDeadline(Instant now, Outbox& out);

  Instant deadline() const { return std::min(next_ack_, give_up_); }
  bool started() const { return in_order_ > 0; }
  bool done() const { return started() && in_order_ == count_; }
  bool too_large() const { return too_large_; }

  const Mad& first() const { return first_; }  // Once started.
  std::vector<uint8_t> TakePayload();          // Once done.

 private:
  Code CheckLength(const Mad& mad, uint32_t number);
  void Acknowledge(Outbox& out);

  ReceiveLimits limits_;
  Mad first_;
  std::vector<uint8_t> payload_;
  std::vector<bool> held_;  // Segments past in_order_, by number modulo the window.
  uint32_t in_order_ = 0;
  uint32_t highest_ = 0;
  uint32_t acked_ = 0;
  uint32_t window_last_ = 1;
  uint32_t count_ = 0;  // 0 until the first segment's length or the last segment tells.
  size_t size_ = 0;
  bool too_large_ = false;
  Duration ack_interval_{};
  Instant next_ack_ = kNever;
  Instant give_up_ = kNever;
};

}  // namespace ibfab::rmpp
