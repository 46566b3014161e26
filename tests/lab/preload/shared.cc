#include "tests/lab/preload/shared.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

namespace ibfab::lab {
namespace {

Shared* Map(const std::string& folder, int flags) {
  const int fd = open((folder + "/memory").c_str(), flags | O_RDWR | O_CLOEXEC, 0600);
  if (fd < 0) return nullptr;
  void* memory = MAP_FAILED;
  if ((flags & O_CREAT) == 0 || ftruncate(fd, sizeof(Shared)) == 0) {
    memory = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  }
  close(fd);
  if (memory == MAP_FAILED) return nullptr;
  madvise(memory, sizeof(Shared), MADV_RANDOM);  // No read-ahead through the holes.
  return static_cast<Shared*>(memory);
}

bool Overlap(const Claim& a, const Claim& b) {
  return a.mad_class == b.mad_class && a.class_version == b.class_version &&
         (!HasOui(a.mad_class) || a.oui == b.oui) &&
         ((a.methods[0] & b.methods[0]) | (a.methods[1] & b.methods[1])) != 0;
}

// The number of the agent on `port` that has one of the methods in `wanted`, or 0.
uint16_t Claimant(const Shared& shared, PortId port, const Claim& wanted) {
  for (size_t slot = 0; slot < kMaxOpenFiles; ++slot) {
    if (shared.port_of_slot[slot].load(std::memory_order_acquire) != port) continue;
    const OpenFile& file = shared.files[slot];
    for (size_t id = 0; id < kAgentsPerFile; ++id) {
      const uint16_t number = file.agents[id];
      if (number != 0 && Overlap(file.claims[id], wanted)) return number;
    }
  }
  return 0;
}

// The port on which the agent is registered, or kNoPort.
PortId PortOfAgent(const Shared& shared, uint32_t number) {
  if (number == 0 || number >= kProbeAgent) return kNoPort;
  const uint16_t slot = shared.slot_of_agent[number];
  const auto& agents = shared.files[slot].agents;
  const bool registered = std::find(agents.begin(), agents.end(), number) != agents.end();
  return registered ? shared.port_of_slot[slot].load() : kNoPort;
}

}  // namespace

Shared* Shared::Create(const std::string& folder) {
  Shared* shared = Map(folder, O_CREAT | O_EXCL);
  if (shared == nullptr) return nullptr;
  shared->registry.Initialize();
  shared->register_writers.Initialize();
  for (OpenFile& file : shared->files) {
    file.alive.Initialize();
    file.inbox.Initialize();
  }
  for (SharedFabric& fabric : shared->fabrics) fabric.simulator.Initialize();
  return shared;
}

Shared* Shared::Attach(const std::string& folder) { return Map(folder, 0); }

int Shared::OpenSlot(PortId port, bool is_issm) {
  const std::lock_guard lock(registry);
  for (size_t tried = 0; tried < kMaxOpenFiles; ++tried) {
    const uint32_t slot = next_slot++ % kMaxOpenFiles;
    OpenFile& file = files[slot];
    if (!file.alive.try_lock()) continue;
    std::fill(file.agents.begin(), file.agents.end(), 0);
    file.is_issm = is_issm;
    file.inbox.Clear();
    port_of_slot[slot] = port;
    return slot;
  }
  return -1;
}

void Shared::CloseSlot(int slot) {
  port_of_slot[slot] = kNoPort;
  files[slot].alive.unlock();
}

void Shared::ReapSlots() {
  for (size_t slot = 0; slot < kMaxOpenFiles; ++slot) {
    if (port_of_slot[slot] != kNoPort && files[slot].alive.try_lock()) CloseSlot(slot);
  }
}

uint16_t Shared::AddAgent(int slot, size_t id, const Claim& claim) {
  const std::lock_guard lock(registry);
  ReapSlots();
  if (Claimant(*this, port_of_slot[slot], claim) != 0) return 0;
  do {
    last_agent = last_agent % (kProbeAgent - 1) + 1;
  } while (PortOfAgent(*this, last_agent) != kNoPort);
  slot_of_agent[last_agent] = slot;
  files[slot].claims[id] = claim;
  files[slot].agents[id] = last_agent;
  return last_agent;
}

PortId Shared::Reach(PortId source, uint16_t lid) const {
  const Port& from = ports[source];
  const PortId destination = fabrics[from.fabric].port_of_lid[lid];
  if (destination == kNoPort) return kNoPort;
  const Port& to = ports[destination];
  const bool connected =
      from.state == kPortActive && to.state == kPortActive && from.island == to.island;
  return connected ? destination : kNoPort;
}

bool Shared::Deliver(PortId port, Packet packet) {
  const Mad& mad = packet.mad;
  if (mad.is_response()) {
    if (PortOfAgent(*this, mad.agent_number()) != port) return false;
    packet.agent = mad.agent_number();
  } else {
    Claim wanted = {mad.mad_class(), mad.class_version(), mad.oui(), {}};
    wanted.methods[mad.method() / 64] = uint64_t{1} << mad.method() % 64;
    packet.agent = Claimant(*this, port, wanted);
    if (packet.agent == 0) return false;
  }
  if (!files[slot_of_agent[packet.agent]].inbox.Push(packet)) ++counters.overruns;
  return true;
}

}  // namespace ibfab::lab
