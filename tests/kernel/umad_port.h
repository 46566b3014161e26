#pragma once

#include <infiniband/umad.h>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include "tests/lab/preload/packet.h"

namespace ibfab::lab {

// The host's first port, opened through libibumad alone. What it sends comes back to the same port,
// by GID on Ethernet and by LID on InfiniBand, unless a LID is given.
class UmadPort {
 public:
  enum class Rmpp { kNone, kKernel, kUser };
  struct Sending {
    int timeout_ms = 0;
    int retries = 0;
    uint16_t lid = 0;
  };
  struct Message {
    int agent;
    int status;
    Mad mad;  // The start of `bytes`.
    std::vector<uint8_t> bytes;
  };

  static constexpr uint32_t kOui = 0x001405;
  static constexpr int kPatienceMs = 60'000;

  UmadPort();
  UmadPort(const UmadPort&) = delete;
  ~UmadPort();

  // The agent's id, or a negative errno.
  int Register(uint8_t mad_class, Rmpp rmpp, std::initializer_list<uint8_t> methods = {});
  // 0 or an errno.
  int Send(int agent, std::span<const uint8_t> bytes, const Sending& how);
  int Send(int agent, const Mad& mad, const Sending& how) { return Send(agent, mad.bytes, how); }
  std::optional<Message> TryReceive(int timeout_ms);
  // Throws if nothing comes.
  Message Receive() { return TryReceive(kPatienceMs).value(); }

  int fd() const { return fd_; }
  const umad_port_t& port() const { return port_; }
  bool needs_grh() const;

 private:
  int fd_;
  umad_port_t port_ = {};
};

// A MAD with the class version that UmadPort registers.
Mad MakeMad(uint8_t mad_class, uint8_t method, uint64_t tid);

// The headers of `mad`, marked Active, and then `data`: what the kernel's RMPP takes.
std::vector<uint8_t> AsTransfer(Mad mad, std::span<const uint8_t> data);

// Bytes in which a lost, repeated or misplaced segment shows.
std::vector<uint8_t> Pattern(size_t size);

}  // namespace ibfab::lab
