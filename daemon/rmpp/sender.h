#pragma once

#include "daemon/rmpp/packet.h"

namespace ibfab::rmpp {

// Sends one transfer within the window that the receiver grants, and sends again from the last
// acknowledged segment when an ACK is overdue. Any code but kNormal ends the transfer, and the
// caller tells the peer.
class Sender {
 public:
  // Sends the first segment. `payload` must outlive this.
  Sender(const Mad& headers, Bytes payload, Instant now, Outbox& out);

  [[nodiscard]] Code OnAck(const Mad& ack, Instant now, Outbox& out);
  [[nodiscard]] Code OnDeadline(Instant now, Outbox& out);

  Instant deadline() const { return deadline_; }
  bool done() const { return acked_ == count_; }

 private:
  Mad Segment(uint32_t number) const;
  void FillWindow(Instant now, Outbox& out);

  Mad headers_;
  Bytes payload_;
  size_t data_offset_;
  uint32_t count_;
  uint32_t acked_ = 0;
  uint32_t sent_ = 0;
  uint32_t window_last_ = 1;
  int timeouts_ = 0;  // Since the last progress.
  Duration peer_response_time_{};
  Instant deadline_ = kNever;
};

}  // namespace ibfab::rmpp
