#include "tests/lab/subnet.h"

#include <algorithm>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/text.h"
#include "common/time.h"
#include "tests/lab/preload/chip.h"

namespace ibfab::lab {
namespace {

enum Attribute : uint16_t {
  kNotice = 0x02,
  kNodeDescription = 0x10,
  kNodeInfo = 0x11,
  kGuidInfo = 0x14,
  kPortInfo = 0x15,
  kPkeyTable = 0x16,
};

// Offsets in an SMP that carries PortInfo.
enum PortInfoField : size_t {
  kMKey = kSmpData,
  kPrefix = kSmpData + 8,
  kLid = kSmpData + 16,
  kSmLid = kSmpData + 18,
  kCapabilities = kSmpData + 20,
  kState = kSmpData + 32,
  kProtectionAndLmc = kSmpData + 34,
  kSmSl = kSmpData + 36,
};

constexpr size_t kHopCount = 7;
constexpr size_t kInitialPath = 128;
constexpr uint64_t kDefaultPrefix = 0xfe80'0000'0000'0000;
constexpr Duration kReapInterval = 100ms;

size_t IdsOf(const Node& node) { return node.is_switch() ? 1 : node.ports.size() - 1; }

}  // namespace

Subnet::Subnet(Shared& shared, uint32_t fabric, Topology topology, PortId first_id)
    : shared_(shared), fabric_(fabric), first_id_(first_id), topology_(std::move(topology)) {
  for (const Node& node : topology_.nodes) {
    const int index = first_ids_.size();
    const PortId first = first_id_ + places_.size();
    first_ids_.push_back(first);
    Device& device = shared_.devices[first];
    device.guid = node.guid;
    device.device_id = node.device_id;
    device.hardware_id = HardwareIdOf(node.device_id);
    for (size_t i = 0; i < IdsOf(node); ++i) {
      const int number = node.is_switch() ? 0 : i + 1;
      places_.push_back({index, number});
      Port& port = shared_.ports[first + i];
      port.fabric = fabric;
      port.device = first;
      port.guid = node.ports[number].guid;
      port.subnet_prefix = kDefaultPrefix;
      port.pkeys[0] = 0xffff;
      port.state = node.is_switch() ? kPortActive : IsPlugged(index, number) ? kInit : kDown;
    }
  }
  FindIslands();
}

size_t Subnet::IdsNeeded(const Topology& topology) {
  size_t count = 0;
  for (const Node& node : topology.nodes) count += IdsOf(node);
  return count;
}

absl::Status Subnet::Start(const Path& folder, std::function<void(PortId)> on_change) {
  on_change_ = std::move(on_change);
  LAB_RETURN_IF_ERROR(simulator_.Start(topology_, folder));
  std::thread(&Subnet::SendForever, this).detach();
  std::thread(&Subnet::ReceiveForever, this).detach();
  return absl::OkStatus();
}

PortId Subnet::IdOf(Place place) const {
  return first_ids_[place.node] + (topology_.nodes[place.node].is_switch() ? 0 : place.port - 1);
}

PortId Subnet::PortOf(int node) const {
  const std::vector<NodePort>& ports = topology_.nodes[node].ports;
  const auto cabled = std::ranges::find_if(ports, [](auto& port) { return port.peer != kNoNode; });
  return IdOf({node, cabled == ports.end() ? 1 : static_cast<int>(cabled - ports.begin())});
}

std::vector<PortId> Subnet::Ports() const {
  std::vector<PortId> ids(places_.size());
  std::ranges::generate(ids, [id = first_id_]() mutable { return id++; });
  return ids;
}

absl::StatusOr<int> Subnet::Find(const std::string& name) const {
  const uint64_t number = ParseNumber(name).value_or(0);
  std::set<int> found;
  for (const PortId id : Ports()) {
    const Node& node = topology_.nodes[PlaceOf(id).node];
    const Port& port = shared_.ports[id];
    const uint16_t lid = port.lid != 0 ? port.lid.load() : node.ports[PlaceOf(id).port].lid;
    if (name == node.description || name == node.name() ||
        (number != 0 && (number == lid || number == port.guid || number == node.guid))) {
      found.insert(PlaceOf(id).node);
    }
  }
  if (found.size() == 1) return *found.begin();
  if (found.empty()) return absl::NotFoundError(absl::StrCat("no node is called ", Quoted(name)));
  return absl::InvalidArgumentError(absl::StrCat(found.size(), " nodes are called ", Quoted(name),
                                                 ": give a whole description, a LID or a GUID"));
}

bool Subnet::IsPlugged(int node, int port) const {
  return topology_.nodes[node].ports[port].peer != kNoNode && !unplugged_.contains({node, port});
}

absl::Status Subnet::SetPlugged(int node, int port, bool plugged) {
  const std::vector<NodePort>& ports = topology_.nodes[node].ports;
  const int count = ports.size();
  if (port != 0 && (port >= count || ports[port].peer == kNoNode)) {
    return absl::NotFoundError(absl::StrCat("that node has no cable at port ", port));
  }
  {
    const std::lock_guard lock(mutex_);
    for (int number = 1; number < count; ++number) {
      const NodePort& cable = ports[number];
      if ((port != 0 && number != port) || cable.peer == kNoNode ||
          IsPlugged(node, number) == plugged) {
        continue;
      }
      for (const Place end : {Place{node, number}, Place{cable.peer, cable.peer_port}}) {
        if (unplugged_.erase({end.node, end.port}) == 0) unplugged_.insert({end.node, end.port});
        if (topology_.nodes[end.node].is_switch()) continue;
        shared_.ports[IdOf(end)].state = plugged ? kInit : kDown;
        on_change_(IdOf(end));
      }
    }
    FindIslands();
  }
  return simulator_.Command(absl::StrCat(plugged ? "ReLink \"" : "Unlink \"", SimulatorName(node),
                                         "\"", port == 0 ? "" : absl::StrCat("[", port, "]")));
}

// The node then sends trap 144, as a real one does.
void Subnet::SetDescription(int node, const std::string& description) {
  const std::lock_guard lock(mutex_);
  topology_.nodes[node].description = description.substr(0, 64);
  const PortId id = PortOf(node);
  const Port& port = shared_.ports[id];
  Packet trap = {.source = id, .slid = port.lid, .dlid = port.sm_lid};
  trap.mad.bytes = {1, kLidRoutedSmp, 1, kTrap};
  trap.mad.Set<uint64_t>(8, ++traps_);
  trap.mad.Set<uint16_t>(16, kNotice);
  trap.mad.Set<uint32_t>(kSmpData, 0x84000000 | static_cast<uint8_t>(topology_.nodes[node].type));
  trap.mad.Set<uint16_t>(kSmpData + 4, 144);
  trap.mad.Set<uint16_t>(kSmpData + 6, port.lid);
  trap.mad.Set<uint16_t>(kSmpData + 12, port.lid);
  trap.mad.Set<uint8_t>(kSmpData + 15, 1);  // Local changes...
  trap.mad.Set<uint32_t>(kSmpData + 16, port.capabilities);
  trap.mad.Set<uint16_t>(kSmpData + 20, 1);  // ...of the description.
  if (const PortId sm = shared_.Reach(id, port.sm_lid)) shared_.Deliver(sm, trap);
}

void Subnet::FindIslands() {
  std::vector<PortId> islands(places_.size(), kNoPort);
  for (const PortId seed : Ports()) {
    for (std::vector<PortId> frontier = {seed}; !frontier.empty();) {
      const PortId id = frontier.back();
      frontier.pop_back();
      if (islands[id - first_id_] != kNoPort) continue;
      islands[id - first_id_] = seed;
      const auto [node, own_port] = PlaceOf(id);
      const std::vector<NodePort>& ports = topology_.nodes[node].ports;
      for (int number = 1; number < static_cast<int>(ports.size()); ++number) {
        if ((own_port == 0 || own_port == number) && IsPlugged(node, number)) {
          frontier.push_back(IdOf({ports[number].peer, ports[number].peer_port}));
        }
      }
    }
  }
  for (const PortId id : Ports()) shared_.ports[id].island = islands[id - first_id_];
}

void Subnet::SendForever() {
  Inbox& inbox = shared_.fabrics[fabric_].simulator;
  for (Instant next_reaping;;) {
    const uint32_t rings = inbox.rings();
    if (Clock::now() >= next_reaping) {
      const std::lock_guard lock(shared_.registry);
      shared_.ReapSlots();
      next_reaping = Clock::now() + kReapInterval;
    }
    FollowSubnetManagers();
    for (Packet packet; inbox.Pop(&packet);) Send(packet);
    inbox.Wait(rings, next_reaping);
  }
}

// A port is a subnet manager's for as long as its issm file is open.
void Subnet::FollowSubnetManagers() {
  std::set<PortId> now;
  for (size_t slot = 0; slot < kMaxOpenFiles; ++slot) {
    const PortId id = shared_.port_of_slot[slot];
    if (id - first_id_ < places_.size() && shared_.files[slot].is_issm) now.insert(id);
  }
  for (const PortId id : subnet_managers_) {
    if (!now.contains(id)) simulator_.SetIsSm(PlaceOf(id).node, false);
  }
  for (const PortId id : now) {
    if (!subnet_managers_.contains(id)) simulator_.SetIsSm(PlaceOf(id).node, true);
  }
  subnet_managers_ = std::move(now);
}

void Subnet::Send(Packet packet) {
  Mad& mad = packet.mad;
  if (mad.method() == kTrapRepress || packet.source - first_id_ >= places_.size()) return;
  const int sender = PlaceOf(packet.source).node;
  if (!mad.is_get_or_set()) return simulator_.Send(sender, packet, kNoPort);

  std::unique_lock lock(mutex_);
  const PortId id = Destination(packet);
  if (id == kNoPort) return;
  Port& port = shared_.ports[id];
  if (shared_.devices[port.device].silent && !packet.spared) return;
  if (IsForChip(mad)) {
    if (!Chip(shared_, id).Answer(mad)) return;
    shared_.Deliver(packet.source, {.mad = mad, .slid = kPermissiveLid, .from_simulator = true});
    return;
  }
  const bool knows_key = !mad.is_smp() || port.m_key == 0 || mad.key() == port.m_key;
  if (!knows_key && (mad.method() == kSet || port.m_key_protection >= 2)) {
    ++shared_.counters.key_violations;
    return;
  }
  if (mad.is_smp() && mad.method() == kSet && mad.attribute() == kPortInfo && IsAbout(id, mad)) {
    port.m_key = mad.Get<uint64_t>(kMKey);
    port.m_key_protection = mad.bytes[kProtectionAndLmc] >> 6;
    port.sm_sl = mad.bytes[kSmSl] & 0xf;
  }
  lock.unlock();
  simulator_.Send(sender, packet, id);
}

PortId Subnet::Destination(const Packet& packet) const {
  const Mad& mad = packet.mad;
  if (mad.mad_class() != kDirectedSmp) return shared_.fabrics[fabric_].port_of_lid[packet.dlid];
  Place place = PlaceOf(packet.source);
  if (mad.bytes[kHopCount] > 63) return kNoPort;
  for (size_t hop = 1; hop <= mad.bytes[kHopCount]; ++hop) {
    const Node& node = topology_.nodes[place.node];
    const uint8_t exit = mad.bytes[kInitialPath + hop];
    const bool passes = node.is_switch() || (hop == 1 && exit == place.port);
    if (!passes || exit >= node.ports.size() || !IsPlugged(place.node, exit)) return kNoPort;
    place = {node.ports[exit].peer, node.ports[exit].peer_port};
  }
  return IdOf(place);
}

void Subnet::ReceiveForever() {
  while (true) {
    auto [node, packet, tag] = simulator_.Receive();
    Mad& mad = packet.mad;
    const bool succeeded = (mad.Get<uint16_t>(4) & ~kDirectionBit) == 0;
    if (mad.is_smp() && mad.is_response() && tag != kNoPort && succeeded) Complete(tag, mad);
    packet.from_simulator = true;
    shared_.Deliver(first_ids_[node], packet);
  }
}

void Subnet::Complete(PortId id, Mad& reply) {
  const std::lock_guard lock(mutex_);
  const Node& node = topology_.nodes[PlaceOf(id).node];
  Port& port = shared_.ports[id];
  const uint32_t modifier = reply.modifier();
  if (reply.attribute() == kNodeDescription) {
    std::fill_n(&reply.bytes[kSmpData], 64, 0);
    std::ranges::copy(node.description, &reply.bytes[kSmpData]);
  } else if (reply.attribute() == kNodeInfo) {
    reply.Set<uint64_t>(kSmpData + 20, port.guid);
  } else if (reply.attribute() == kGuidInfo && modifier == 0) {
    reply.Set<uint64_t>(kSmpData, port.guid);
  } else if (reply.attribute() == kPortInfo && IsAbout(id, reply)) {
    const bool hidden = port.m_key_protection == 1 && reply.key() != port.m_key;
    reply.Set<uint64_t>(kMKey, hidden ? 0 : port.m_key.load());
    reply.bytes[kProtectionAndLmc] |= port.m_key_protection << 6;
    reply.bytes[kSmSl] |= port.sm_sl;
    NotePortInfo(id, reply);
    on_change_(id);
  } else if (reply.attribute() == kPkeyTable) {
    const size_t first = size_t{32} * (node.is_switch() ? modifier : modifier & 0xffff);
    if (first >= kPkeysPerPort) return;
    for (size_t i = 0; i < 32; ++i) port.pkeys[first + i] = reply.Get<uint16_t>(kSmpData + 2 * i);
    on_change_(id);
  }
}

void Subnet::NotePortInfo(PortId id, const Mad& reply) {
  Port& port = shared_.ports[id];
  const auto lid = reply.Get<uint16_t>(kLid);
  const uint8_t lmc = reply.bytes[kProtectionAndLmc] & 7;
  auto& port_of_lid = shared_.fabrics[fabric_].port_of_lid;
  if (lid != port.lid || lmc != port.lmc) {
    for (uint16_t i = 0; i < 1 << port.lmc; ++i) {
      PortId ours = id;
      port_of_lid[port.lid + i].compare_exchange_strong(ours, kNoPort);
    }
  }
  if (IsUnicastLid(lid)) std::fill_n(&port_of_lid[lid], 1 << lmc, id);
  port.lid = IsUnicastLid(lid) ? lid : 0;
  port.lmc = lmc;
  port.sm_lid = reply.Get<uint16_t>(kSmLid);
  port.capabilities = reply.Get<uint32_t>(kCapabilities);
  if (const auto prefix = reply.Get<uint64_t>(kPrefix)) port.subnet_prefix = prefix;
  // The cable may have moved since ibsim answered.
  const auto [node, number] = PlaceOf(id);
  if (number != 0 && IsPlugged(node, number)) {
    port.state = std::max<uint8_t>(reply.bytes[kState] & 0xf, kInit);
  }
}

bool Subnet::IsAbout(PortId id, const Mad& port_info) const {
  const int number = port_info.modifier() & 0xff;
  return number == 0 || number == PlaceOf(id).port;
}

}  // namespace ibfab::lab
