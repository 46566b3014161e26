#pragma once

#include <cstdint>
#include <map>

#include "tests/lab/preload/shared.h"

namespace ibfab::lab {

inline constexpr uint32_t kHardwareIdAddress = 0xf0014;

// Registers that nobody has written read 0, except the hardware id and this block, where each
// device and address has a value of its own, so that an answer from the wrong one shows.
inline constexpr uint32_t kSignatureStart = 0x200000;
inline constexpr uint32_t kSignatureEnd = 0x300000;
constexpr uint32_t Signature(uint64_t node_guid, uint32_t address) {
  return static_cast<uint32_t>(node_guid) * 0x9e3779b1U + address;
}

// The hardware id of the chip with this NodeInfo device id; 0 if it has no CR-space that we know.
uint16_t HardwareIdOf(uint16_t device_id);

// Whether a chip answers this MAD, rather than ibsim or a program.
bool IsForChip(const Mad& mad);

// The firmware behind one port: CR-space and GeneralInfo. Any thread of any process may use it.
class Chip {
 public:
  Chip(Shared& shared, PortId port)
      : shared_(shared), port_(shared.ports[port]), device_(shared.devices[port_.device]) {}

  // Turns a request into its reply. Returns false if none is sent.
  bool Answer(Mad& mad);
  // When the chip is done with a MAD that arrives then. It serves one at a time.
  Clock::time_point Serve(Clock::time_point arrival);

  // Access from outside the fabric: without side effects, and not counted.
  uint32_t Peek(uint32_t address) const;
  bool Poke(uint32_t address, uint32_t value);
  // How many writes each address has taken.
  std::map<uint32_t, uint32_t> Writes() const;

 private:
  bool KeyFits(const Mad& mad) const;
  uint16_t AccessCrSpace(Mad& mad);
  void FillGeneralInfo(Mad& mad) const;
  uint32_t Read(uint32_t address);
  bool Write(uint32_t address, uint32_t value, uint32_t mask);
  uint32_t Unwritten(uint32_t address) const;
  RegisterPage* FindPage(uint32_t address) const;
  RegisterPage* FindOrAddPage(uint32_t address);

  Shared& shared_;
  const Port& port_;
  Device& device_;
};

}  // namespace ibfab::lab
