#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/ids.h"

namespace ibfab::lab {

inline constexpr int kNoNode = -1;
inline constexpr int kMaxHosts = 32768;

struct NodePort {
  int peer = kNoNode;  // Indexes Topology::nodes.
  int peer_port = 0;
  std::string link = "4xNDR";
  uint64_t guid = 0;
  uint16_t lid = 0;
};

struct Node {
  NodeType type = NodeType::kAdapter;
  uint64_t guid = 0;
  uint64_t system_guid = 0;
  uint32_t vendor_id = 0;
  uint16_t device_id = 0;
  std::string description;
  std::vector<NodePort> ports;  // By number. Only a switch uses port 0.

  bool is_switch() const { return type == NodeType::kSwitch; }
  // The host's or switch's name within the description.
  absl::string_view name() const;
};

struct Topology {
  std::vector<Node> nodes;
  int origin = kNoNode;  // Where a dump was taken.
};

struct TreeShape {
  int hosts = 16;
  int hosts_per_leaf = 0;  // 0: 32, or fewer so that there are two leaves.
  int lmc = 0;
};

// Hosts come first and have the LIDs 1, 2, 3... times 2^lmc. Trees of one shape have the same names
// and LIDs, but each `fabric` has GUIDs of its own.
absl::StatusOr<Topology> GenerateFatTree(const TreeShape& shape, int fabric);

// Reads the output of ibnetdiscover.
absl::StatusOr<Topology> ParseTopology(absl::string_view text);

// ibsim is told only numbered names, as its parser trips over real ones.
std::string SimulatorName(int node);
std::string SimulatorFile(const Topology& topology);

}  // namespace ibfab::lab
