#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/ids.h"

namespace ibfab {

// A port that has a LID: an adapter's or a router's, or port 0 of a switch.
struct Port {
  friend bool operator==(const Port&, const Port&) = default;

  Gid gid;  // Its second half is the port GUID.
  Guid node_guid{};
  Lid lid{};
  uint8_t lmc = 0;
  uint8_t number = 0;
  NodeType type = NodeType::kUnknown;
  uint16_t device_id = 0;
  uint32_t vendor_id = 0;
  std::string description;  // As the device gave it, up to the first NUL: not safe to print.
  std::string name;         // From the name map, else the description. Safe to print.
};

// The form in which names are compared, and the host name within one (see NodeMap::ByHost).
std::string NameKey(absl::string_view text);
absl::string_view HostOfKey(absl::string_view key);

// The ports of a subnet at one moment. Immutable, so any thread may read it.
class NodeMap {
 public:
  using Ports = absl::Span<const Port* const>;

  explicit NodeMap(std::vector<Port> ports);
  NodeMap(const NodeMap&) = delete;
  NodeMap& operator=(const NodeMap&) = delete;

  const std::vector<Port>& ports() const { return ports_; }  // In order of LID.

  // Null or empty if there is none. Under LMC a port has every LID of its range.
  const Port* ByLid(Lid lid) const {
    return Raw(lid) < by_lid_.size() ? by_lid_[Raw(lid)] : nullptr;
  }
  const Port* ByPortGuid(Guid guid) const {
    const auto found = by_port_guid_.find(guid);
    return found == by_port_guid_.end() ? nullptr : found->second;
  }
  const Port* ByGid(const Gid& gid) const {
    const Port* port = ByPortGuid(gid.guid);
    return port != nullptr && port->gid == gid ? port : nullptr;
  }
  Ports ByNodeGuid(Guid guid) const;

  // These two ignore case and spacing. A host name is the first word of a name or a description, or
  // the NAME in a managed switch's "MF0;NAME:model".
  Ports ByName(absl::string_view name_or_description) const;
  Ports ByHost(absl::string_view host) const;

 private:
  using List = absl::InlinedVector<const Port*, 1>;

  std::vector<Port> ports_;
  std::vector<const Port*> by_lid_;
  absl::flat_hash_map<Guid, const Port*> by_port_guid_;
  absl::flat_hash_map<Guid, List> by_node_guid_;
  absl::flat_hash_map<std::string, List> by_name_;
  absl::flat_hash_map<std::string, List> by_host_;
};

}  // namespace ibfab
