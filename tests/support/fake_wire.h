#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <random>

#include "daemon/loop/timeline.h"
#include "daemon/rmpp/sender.h"
#include "daemon/scheduler/transport.h"

namespace ibfab {

// The kernel's MAD layer and the wire behind it, in virtual time. Like Linux it refuses a TID that
// it still holds, discards plain replies that nothing waits for, and reports timeouts. Faults are
// seeded, and apply in each direction.
class FakeWire final : public Transport {
 public:
  struct Packet {
    Address to;
    Mad mad;
    Duration timeout;
    Instant when;
  };

  FakeWire(Timeline& timeline, Listener& listener, uint32_t seed)
      : timeline_(timeline), listener_(listener), random_(seed) {}

  absl::Status Send(const Address& to, const Mad& mad, Duration timeout) override;
  absl::Status Claim(MgmtClass, uint8_t, Method) override { return claim_result; }

  // The far end's part. Answer sends `reply` as the response to `request`, setting its method.
  void Answer(const Packet& request, Mad reply, Duration after = {});
  void AnswerWithTransfer(const Packet& request, Mad headers, std::vector<uint8_t> payload,
                          Duration after = {});
  void Deliver(const Address& from, const Mad& mad, Duration after = {});  // Any MAD, as it is.

  size_t kernel_waits() const { return waiting_.size(); }
  const std::map<uint32_t, Packet>& waiting() const { return waiting_; }
  size_t open_transfers() const { return transfers_.size(); }

  // Called for each MAD that reaches the far end, except the ACKs of AnswerWithTransfer.
  std::function<void(const Packet&)> on_request = [](const Packet&) {};

  std::vector<Packet> sent;  // Everything, lost or not.
  size_t most_kernel_waits = 0;

  Duration delay = 50us;
  Duration jitter{};  // Reorders.
  double loss = 0;
  double repeat = 0;
  bool reports_timeouts = true;
  absl::Status claim_result;

 private:
  struct Transfer {
    Address from;
    std::vector<uint8_t> payload;
    std::optional<rmpp::Sender> sender;
    std::unique_ptr<Timer> timer;
  };

  void Later(Duration after, std::function<void()> action);
  void Carry(Duration after, const std::function<void()>& arrive);
  void Arrive(const Packet& packet);
  void Step(uint32_t tid, const std::function<bool(Transfer&, rmpp::Outbox&)>& step);

  Timeline& timeline_;
  Listener& listener_;
  std::mt19937 random_;
  std::map<uint32_t, Packet> waiting_;
  std::map<uint32_t, Transfer> transfers_;
  std::list<std::optional<Timer>> timers_;
};

}  // namespace ibfab
