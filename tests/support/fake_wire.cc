#include "tests/support/fake_wire.h"

namespace ibfab {

absl::Status FakeWire::Send(const Address& to, const Mad& mad, Duration timeout) {
  const uint32_t tid = mad.tid();
  const Packet packet{to, mad, timeout, timeline_.now()};
  if (timeout > Duration::zero()) {
    if (!waiting_.emplace(tid, packet).second) return absl::InvalidArgumentError("duplicate TID");
    most_kernel_waits = std::max(most_kernel_waits, waiting_.size());
    Later(timeout, [this, tid] {
      if (waiting_.erase(tid) > 0 && reports_timeouts) listener_.OnSendTimeout(tid);
    });
  }
  sent.push_back(packet);
  Carry({}, [this, packet] { Arrive(packet); });
  return absl::OkStatus();
}

void FakeWire::Arrive(const Packet& packet) {
  if (!rmpp::IsActive(packet.mad) || !transfers_.contains(packet.mad.tid())) {
    on_request(packet);
    return;
  }
  Step(packet.mad.tid(), [&](Transfer& transfer, rmpp::Outbox& out) {
    const rmpp::Type type = rmpp::TypeOf(packet.mad);
    if (type != rmpp::Type::kAck) return type == rmpp::Type::kData;
    return transfer.sender->OnAck(packet.mad, timeline_.now(), out) == rmpp::Code::kNormal;
  });
}

void FakeWire::Answer(const Packet& request, Mad reply, Duration after) {
  reply.set_method(ResponseTo(request.mad.method()));
  Deliver(request.to, reply, after);
}

void FakeWire::AnswerWithTransfer(const Packet& request, Mad headers, std::vector<uint8_t> payload,
                                  Duration after) {
  headers.set_method(ResponseTo(request.mad.method()));
  Later(after, [this, from = request.to, headers, payload = std::move(payload)] {
    const uint32_t tid = headers.tid();
    if (!transfers_.try_emplace(tid, Transfer{from, payload}).second) return;
    transfers_[tid].timer = std::make_unique<Timer>(timeline_, [this, tid] {
      Step(tid, [this](Transfer& transfer, rmpp::Outbox& out) {
        return transfer.sender->OnDeadline(timeline_.now(), out) == rmpp::Code::kNormal;
      });
    });
    Step(tid, [&](Transfer& transfer, rmpp::Outbox& out) {
      transfer.sender.emplace(headers, transfer.payload, timeline_.now(), out);
      return true;
    });
  });
}

void FakeWire::Step(uint32_t tid, const std::function<bool(Transfer&, rmpp::Outbox&)>& step) {
  Transfer& transfer = transfers_.at(tid);
  rmpp::Outbox out;
  const bool goes_on = step(transfer, out) && !transfer.sender->done();
  for (const Mad& mad : out) Deliver(transfer.from, mad);
  transfer.timer->At(transfer.sender->deadline());
  if (!goes_on) transfers_.erase(tid);
}

void FakeWire::Deliver(const Address& from, const Mad& mad, Duration after) {
  Carry(after, [this, from, mad] {
    if (!mad.is_response() || waiting_.erase(mad.tid()) > 0 || rmpp::IsActive(mad)) {
      listener_.OnMad(from, mad);
    }
  });
}

void FakeWire::Carry(Duration after, const std::function<void()>& arrive) {
  std::uniform_real_distribution<double> chance;
  if (chance(random_) < loss) return;
  for (int copies = chance(random_) < repeat ? 2 : 1; copies > 0; --copies) {
    Later(after + delay + std::chrono::duration_cast<Duration>(jitter * chance(random_)), arrive);
  }
}

void FakeWire::Later(Duration after, std::function<void()> action) {
  const auto slot = timers_.emplace(timers_.end());
  slot->emplace(timeline_, [this, slot, action = std::move(action)] {
    action();
    timers_.erase(slot);
  });
  (*slot)->After(after);
}

}  // namespace ibfab
