#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "tests/lab/preload/packet.h"

// RMPP as Linux runs it for an agent that asks for it.

namespace ibfab::lab {

enum RmppStatus : uint8_t {
  kNormal = 0,
  kResourcesExhausted = 1,
  kTotalTimeTooLong = 118,
  kBadSegmentNumber = 120,
  kBadType = 121,
  kWindowTooSmall = 122,
  kSegmentTooBig = 123,
  kIllegalStatus = 124,
  kUnsupportedVersion = 125,
  kUnspecified = 127,
};

// The status with which Linux aborts on seeing this Active MAD, whatever the transfer's state.
RmppStatus CheckRmppHeader(const Mad& mad);

// Answers to an Active MAD.
Mad MakeAbort(const Mad& received, RmppStatus status);
// Turns a double-sided transfer round. `received` is the ACK of the request's last segment.
Mad MakeTurnaroundAck(const Mad& received);

// The progress of one outbound transfer. For a plain MAD it has no segments and is finished.
struct RmppSender {
  // `message` is a MAD's headers and any amount of data.
  void Start(std::span<const uint8_t> message, uint32_t opening_window);
  bool finished() const { return acknowledged == segments; }
  bool window_open() const { return sent < window_last && sent < segments; }
  // Writes the next segment over the RMPP header and the data of `mad`.
  void FillNextSegment(Mad& mad);

  std::vector<uint8_t> data;
  uint32_t segments = 0;
  uint32_t sent = 0;
  uint32_t acknowledged = 0;
  uint32_t window_last = 1;
};

// The inbound transfers of one file.
class RmppReceiver {
 public:
  struct Step {
    std::optional<Mad> ack;
    std::optional<std::vector<uint8_t>> message;  // The first segment's headers and all data.
  };

  Step OnData(const Packet& packet, Clock::time_point now);
  // Notes the window with which the response to a double-sided request may open.
  void OnTurnaroundAck(const Packet& packet);
  uint32_t OpeningWindow(uint16_t agent, const Packet& response) const;

  // Forgets old transfers, and returns the first segment of each that took too long.
  std::vector<Packet> Expire(Clock::time_point now);
  Clock::time_point deadline() const { return next_expiry_; }

 private:
  // Agent, TID, source LID, class, class version, method.
  using Key = std::tuple<uint16_t, uint64_t, uint16_t, uint8_t, uint8_t, uint8_t>;
  struct Transfer {
    Packet first;
    std::vector<uint8_t> message;
    std::map<uint32_t, Mad> early;
    uint32_t in_order = 0;
    uint32_t acknowledged = 0;
    uint32_t window_last = 1;
    uint32_t response_window = 1;
    bool complete = false;
    Clock::time_point expiry;
  };

  static Key KeyOf(const Packet& packet);
  static void Append(Transfer& transfer, const Mad& segment);
  static Mad Acknowledge(Transfer& transfer, const Mad& received);

  std::map<Key, Transfer> transfers_;
  Clock::time_point next_expiry_ = Clock::time_point::max();
};

}  // namespace ibfab::lab
