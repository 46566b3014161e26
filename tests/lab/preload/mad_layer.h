#pragma once

#include <rdma/ib_user_mad.h>

#include <array>
#include <deque>
#include <list>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "tests/lab/preload/kernel_rmpp.h"
#include "tests/lab/preload/shared.h"
#include "tests/lab/preload/wire.h"

namespace ibfab::lab {

// What Linux's MAD layer does for one open umad file: agents, TIDs, matching, timeouts, flow
// control and RMPP. Results are 0 or an errno. Not thread-safe.
class MadLayer {
 public:
  struct Message {
    ib_user_mad_hdr header;
    std::vector<uint8_t> bytes;
  };

  MadLayer(Shared& shared, int slot, PortId port, bool is_sm);

  // Sets `request.id`.
  int Register(ib_user_mad_reg_req2& request);
  int Unregister(uint32_t id);
  int Send(const ib_user_mad_hdr& header, std::span<const uint8_t> bytes, Clock::time_point now);

  // Takes in the packets that have arrived and runs the timers that are due.
  void Advance(Clock::time_point now);
  Clock::time_point deadline() const;

  // What the program has yet to read.
  std::deque<Message>& messages() { return messages_; }

 private:
  struct Pending;
  using Timers = std::multimap<Clock::time_point, Pending*>;

  // A send that waits for a response or an ACK.
  struct Pending {
    ib_user_mad_hdr header;
    Packet packet;
    uint32_t retries_left;
    RmppSender rmpp;
    bool limited = false;                   // Subject to flow control.
    std::optional<Timers::iterator> timer;  // Unset while it is in the backlog.
  };

  struct Agent {
    uint16_t number = 0;
    uint8_t qp = 0;
    uint8_t rmpp_version = 0;
    bool kernel_rmpp = false;
    uint32_t limit = 0;  // Of outstanding requests; 0 for none.
    uint32_t outstanding = 0;
    std::list<Pending*> backlog;
  };

  int Post(const ib_user_mad_hdr& header, std::span<const uint8_t> bytes);
  bool IsDuplicate(const Packet& packet) const;
  void Admit(Pending& pending);
  void Transmit(Pending& pending);
  void PutOnWire(const Pending& pending);
  void StartTimer(Pending& pending, uint32_t milliseconds);
  void Suspend(Pending& pending);
  void Finish(Pending& pending);
  void OnTimer(Pending& pending);

  void OnPacket(const Packet& packet);
  void OnRmpp(uint32_t id, const Packet& packet);
  void OnAck(Pending& pending, const Packet& packet);
  void OnMessage(uint32_t id, const Packet& packet, std::vector<uint8_t> bytes);
  Pending* FindPending(uint32_t id, const Packet& received);
  void Reply(const Packet& received, const Mad& mad);

  Shared& shared_;
  const int slot_;
  const PortId port_;
  Wire wire_;
  Clock::time_point now_;
  std::array<Agent, kAgentsPerFile> agents_;
  std::unordered_multimap<uint64_t, Pending> pending_;  // By TID.
  Timers timers_;
  RmppReceiver receiver_;
  std::deque<Message> messages_;
};

}  // namespace ibfab::lab
