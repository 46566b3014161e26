#pragma once

#include <string>
#include <vector>

#include "daemon/cr/settings.h"
#include "daemon/directory/name_map.h"
#include "daemon/events/settings.h"
#include "daemon/paths/settings.h"
#include "daemon/sa/client.h"
#include "daemon/scheduler/scheduler.h"

namespace ibfab {

// What every fabric's modules are configured with.
struct FabricSettings {
  SchedulerLimits limits;  // Read only at the start.
  SmKey sm_key{};
  NameMap node_names;
  EventSettings events;
  PathSettings paths;
  CrKeys cr_keys;
};

// A fabric that the admin has named.
struct NamedFabric {
  std::string name;
  std::vector<std::string> ports;  // "mlx5_0:1", or "mlx5_0" for all its ports; best first.
};

}  // namespace ibfab
