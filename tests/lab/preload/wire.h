#pragma once

#include <deque>
#include <map>
#include <random>

#include "tests/lab/preload/shared.h"

namespace ibfab::lab {

// The fabric as one open umad file meets it. It counts what is sent, applies the faults, and takes
// each packet to a chip, to ibsim or to another file's inbox. Packets that are late, chips' replies
// among them, wait here. Not thread-safe.
class Wire {
 public:
  Wire(Shared& shared, int slot, PortId port, bool is_sm);

  void Send(Packet packet, Clock::time_point now);
  // What has arrived for this file, valid until the next call.
  const std::deque<Packet>& Receive(Clock::time_point now);
  // When a packet that waits here is next due.
  Clock::time_point deadline() const;

 private:
  enum class Leg { kOutbound, kInbound };
  struct Late {
    Leg leg;
    Packet packet;
  };

  void Count(const Packet& packet);
  bool Happens(double percent);
  void Travel(const Packet& packet, Leg leg, Clock::time_point start, Clock::time_point now);
  void Route(Packet packet, Clock::time_point now);
  void Answer(const Packet& request, const Mad& reply, Clock::time_point when);
  uint16_t SaRefusal(const Mad& request);

  Shared& shared_;
  Inbox& inbox_;
  const PortId port_;
  const bool is_sm_;
  std::mt19937_64 random_;
  std::multimap<Clock::time_point, Late> late_;
  std::deque<Packet> arrived_;
};

}  // namespace ibfab::lab
