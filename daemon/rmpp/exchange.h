#pragma once

#include <optional>

#include "daemon/rmpp/receiver.h"
#include "daemon/rmpp/sender.h"

namespace ibfab::rmpp {

// The RMPP of one request: sending it, if it is a transfer, and receiving its reply. It checks each
// packet's header, and tells the peer when it gives up. After any status but OK, and once done(),
// it takes no more input; the last packet that it sent is the one to repeat if the peer goes on.
class Exchange {
 public:
  // For a request that went as one plain MAD.
  Exchange(const Mad& request, const ReceiveLimits& limits);

  // Sends `payload`, which must outlive this, and then waits `reply_wait` for the reply to begin.
  void SendRequest(Bytes payload, Duration reply_wait, Instant now, Outbox& out);

  // `mad` is an active packet from the peer with the request's class and TID.
  absl::Status OnPacket(const Mad& mad, Instant now, Outbox& out);
  absl::Status OnDeadline(Instant now, Outbox& out);
  void Cancel(Outbox& out);

  Instant deadline() const;
  bool done() const { return receiver_.done(); }
  Receiver& receiver() { return receiver_; }

 private:
  Code OnAck(const Mad& ack, Instant now, Outbox& out);
  absl::Status Check(Code code, Outbox& out);

  Mad request_;
  std::optional<Sender> sender_;
  Receiver receiver_;
  Duration reply_wait_{};
  Instant reply_due_ = kNever;
};

}  // namespace ibfab::rmpp
