#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tests/lab/preload/shared.h"
#include "tests/lab/simulator.h"
#include "tests/lab/system.h"
#include "tests/lab/topology.h"

namespace ibfab::lab {

// One fabric's nodes and cables. Every SMP passes through here on its way to ibsim and back, which
// is how the shared table of ports follows what the SM sets, and where the things that ibsim lacks
// are added: M_Keys, true port GUIDs and descriptions.
//
// It has threads of its own and lives until the process ends. Use it from one other thread.
class Subnet {
 public:
  // Takes the entries of Shared::ports and Shared::devices from `first_id` on.
  Subnet(Shared& shared, uint32_t fabric, Topology topology, PortId first_id);
  static size_t IdsNeeded(const Topology& topology);

  // `on_change` is told, on any thread, of each port whose state may have changed.
  absl::Status Start(const Path& folder, std::function<void(PortId)> on_change);
  void Kill() const { simulator_.Kill(); }

  const Topology& topology() const { return topology_; }
  // A switch's port 0, or else the node's first port that has a cable.
  PortId PortOf(int node) const;
  std::vector<PortId> Ports() const;
  // The node with this name, description, LID or GUID.
  absl::StatusOr<int> Find(const std::string& name) const;

  // Plugs or unplugs one of a node's cables or, for port 0, all of them.
  absl::Status SetPlugged(int node, int port, bool plugged);
  bool IsPlugged(int node, int port) const;
  void SetDescription(int node, const std::string& description);

 private:
  struct Place {
    int node = kNoNode;
    int port = 0;
  };

  PortId IdOf(Place place) const;
  Place PlaceOf(PortId id) const { return places_[id - first_id_]; }
  void FindIslands();

  void SendForever();
  void FollowSubnetManagers();
  void Send(Packet packet);
  PortId Destination(const Packet& packet) const;
  void ReceiveForever();
  void Complete(PortId id, Mad& reply);
  void NotePortInfo(PortId id, const Mad& reply);
  bool IsAbout(PortId id, const Mad& port_info) const;

  Shared& shared_;
  const uint32_t fabric_;
  const PortId first_id_;
  Simulator simulator_;
  std::function<void(PortId)> on_change_;
  std::vector<Place> places_;         // By port id.
  std::vector<PortId> first_ids_;     // By node.
  std::set<PortId> subnet_managers_;  // Of the sending thread.
  uint32_t traps_ = 0;

  // Guards descriptions and `unplugged_` against our threads, and orders changes of port state.
  std::mutex mutex_;
  Topology topology_;
  std::set<std::pair<int, int>> unplugged_;  // Node and port, for both ends.
};

}  // namespace ibfab::lab
