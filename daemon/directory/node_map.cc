#include "daemon/directory/node_map.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"

namespace ibfab {
namespace {

template <typename Map, typename Key>
NodeMap::Ports Lookup(const Map& map, const Key& key) {
  const auto found = map.find(key);
  return found == map.end() ? NodeMap::Ports() : NodeMap::Ports(found->second);
}

}  // namespace

std::string NameKey(absl::string_view text) {
  std::string key = absl::AsciiStrToLower(text);
  absl::RemoveExtraAsciiWhitespace(&key);
  return key;
}

absl::string_view HostOfKey(absl::string_view key) {
  const bool managed_switch = absl::ConsumePrefix(&key, "mf0;");
  return key.substr(0, key.find(managed_switch ? ':' : ' '));
}

NodeMap::NodeMap(std::vector<Port> ports) : ports_(std::move(ports)) {
  std::stable_sort(ports_.begin(), ports_.end(),
                   [](const Port& a, const Port& b) { return a.lid < b.lid; });
  for (const Port& port : ports_) {
    const size_t end = Raw(port.lid) + (size_t{1} << port.lmc);
    by_lid_.resize(std::max(by_lid_.size(), end));
    std::fill(by_lid_.begin() + Raw(port.lid), by_lid_.begin() + end, &port);
    by_port_guid_[port.gid.guid] = &port;
    by_node_guid_[port.node_guid].push_back(&port);

    const auto add = [&port](List& list) {
      if (list.empty() || list.back() != &port) list.push_back(&port);
    };
    for (const std::string& key : {NameKey(port.name), NameKey(port.description)}) {
      add(by_name_[key]);
      add(by_host_[HostOfKey(key)]);
    }
  }
}

NodeMap::Ports NodeMap::ByNodeGuid(Guid guid) const { return Lookup(by_node_guid_, guid); }

NodeMap::Ports NodeMap::ByName(absl::string_view name_or_description) const {
  return Lookup(by_name_, NameKey(name_or_description));
}

NodeMap::Ports NodeMap::ByHost(absl::string_view host) const {
  return Lookup(by_host_, NameKey(host));
}

}  // namespace ibfab
