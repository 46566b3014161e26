#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "tests/lab/preload/packet.h"
#include "tests/lab/system.h"
#include "tests/lab/topology.h"

namespace ibfab::lab {

// The ibsim process of one fabric. The lab is its only client, on behalf of whichever nodes are
// sending. One thread may send, one receive, and one give commands.
class Simulator {
 public:
  struct Received {
    int node;       // The node at which it arrived.
    Packet packet;  // Without source.
    uint64_t tag;   // For an answer from ibsim, what its request was sent with.
  };

  absl::Status Start(const Topology& topology, const Path& folder);
  void Kill() const;

  void Send(int node, const Packet& packet, uint64_t tag);
  // Says whether the node takes traps and the SMPs that ibsim does not answer itself.
  void SetIsSm(int node, bool is_sm);

  // Blocks. ibsim spins if nobody calls this.
  Received Receive();

  // Runs a line on ibsim's console, and returns once it is done.
  absl::Status Command(const std::string& line);

 private:
  static constexpr size_t kClients = 10;
  struct Client {
    int socket = -1;
    std::atomic<int> node = kNoNode;
    bool is_sm = false;
    uint64_t last_use = 0;
  };

  absl::Status AwaitPrompt();
  int Bind(const std::string& suffix) const;
  bool Connect(int socket, const std::string& suffix) const;
  void Control(uint32_t type, size_t client, const void* data, size_t size) const;
  size_t ClientFor(int node);

  std::string name_;
  Path log_;
  pid_t pid_ = 0;
  int console_ = -1;
  int control_ = -1;
  std::array<Client, kClients> clients_;
  uint64_t uses_ = 0;
  size_t last_receiver_ = 0;
};

}  // namespace ibfab::lab
