#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "daemon/directory/directory.h"
#include "tests/support/fake_wire.h"

namespace ibfab {

// A scheduler on a fake wire, in virtual time.
struct SchedulerRig {
  explicit SchedulerRig(uint32_t seed = 1, const SchedulerLimits& limits = {});

  void RunFor(Duration time);
  bool RunUntil(const std::function<bool()>& condition, Duration limit = 60s);

  Timeline timeline{Instant(1h)};
  Scheduler scheduler;
  FakeWire wire;
};

// The same with an SA client, a node directory, and a stand-in for the SA at LID 1. The stand-in
// knows ClassPortInfo and node records; `tables` adds to that.
struct Rig : SchedulerRig {
  using Record = std::vector<uint8_t>;

  // Adapters have LIDs from 1 and are named "node1 mlx5_0" and so on; the local port is the second.
  // Switches follow, named "switch1" and so on. Returns with the directory loaded.
  explicit Rig(int adapters = 8, int switches = 2, uint32_t seed = 1,
               const SchedulerLimits& limits = {});

  static Gid GidOf(Lid lid);  // As at the start.

  // How many Get and GetTable requests for `attribute` have been sent.
  int Asked(uint16_t attribute) const;

  // What the stand-in knows. Change it freely.
  std::vector<Port> nodes;
  bool sa_answers = true;
  Duration sa_delay{};
  uint64_t sa_key = 1;

  // By attribute: the records that match a Get or GetTable, whose mask and record are in the MAD.
  std::map<uint16_t, std::function<std::vector<Record>(const Mad& query)>> tables;

  // Gets every other MAD: those for devices, and the SA's other attributes and methods.
  std::function<void(const FakeWire::Packet&)> on_other = [](const FakeWire::Packet&) {};

  CurrentPort port;
  SaClient sa{timeline, scheduler, port, SmKey{}};
  Directory directory{timeline, sa, port, {}};

 private:
  void OnRequest(const FakeWire::Packet& packet);
  std::vector<Record> NodeRecords(const Mad& query) const;
};

// The record of an SA query, and whether its mask has `field`.
Bytes RecordOf(const Mad& query);
bool Asks(const Mad& query, Field field);

}  // namespace ibfab
