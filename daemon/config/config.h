#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

#include "common/time.h"
#include "daemon/fabric/settings.h"

namespace ibfab {

struct ServerSettings {
  std::string socket;  // A path.
  int threads = 0;     // For each listener. 0 chooses by the number of cores.
  int max_connections = 8192;
  int max_calls = 65536;
  int max_calls_per_client = 4096;
  size_t max_call_bytes =
      512 << 20;  // What calls in progress may hold before new ones are refused.
  Duration patience = 10s;
  Duration drain_timeout = 5s;
};

struct TlsSettings {
  std::string listen;  // "HOST:PORT". Empty means no TCP.
  std::string certificate;
  std::string key;
  std::string client_ca;
  Duration max_connection_age = 1h;
};

struct MetricsSettings {
  uint16_t port = 0;  // 0 means no metrics.
  std::string address = "127.0.0.1";
};

// Who holds one role.
struct RoleMembers {
  std::vector<gid_t> groups;
  std::vector<std::string> identities;
};

struct AccessSettings {
  RoleMembers readers;
  RoleMembers operators;
  RoleMembers admins;
};

// All of the daemon's settings, with the contents of the files that they name. keys.cc ties each to
// its key. A reload makes a new Config, so one never changes.
struct Config {
  std::string file;  // Empty if none was read.
  std::string state_dir;
  std::string log_level = "info";
  bool allow_cr_writes = false;
  ServerSettings server;
  TlsSettings tls;
  MetricsSettings metrics;
  AccessSettings access;
  std::vector<NamedFabric> fabrics;
  FabricSettings fabric;
  int max_multipath_gids = 11;  // OpenSM ignores any more.

  // The given values of the keys that only a restart applies.
  std::map<std::string, std::string> fixed_at_start;
};

}  // namespace ibfab
