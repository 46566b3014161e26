#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/error.h"
#include "daemon/fabric/fabric.h"

namespace ibfab {

inline constexpr Reason kNoFabric{"no_fabric", absl::StatusCode::kUnavailable};
inline constexpr Reason kUnknownFabric{"unknown_fabric", absl::StatusCode::kNotFound};
inline constexpr Reason kAmbiguousFabric{"ambiguous_fabric", absl::StatusCode::kFailedPrecondition};

// One of this host's ports, and what has become of it.
struct PortUse {
  LocalPort port;
  std::string fabric;   // Empty if it belongs to none.
  std::string skipped;  // Why not.
  bool infiniband = true;
};

// Watches this host's ports on a thread of its own and groups them into fabrics. Thread-safe. A
// Fabric, once made, lives as long as this does.
class Fabrics {
 public:
  // With no `named` fabrics every InfiniBand port is used, and a fabric takes the name of its first
  // port. Otherwise only the ports listed are. Returns after the first look at the ports.
  Fabrics(std::vector<NamedFabric> named, FabricSettings settings);
  ~Fabrics();

  // By its name or that of any of its ports; with an empty name, the only one. Errors list the
  // choices, or say why there is no fabric and what to do about it.
  absl::StatusOr<Fabric*> Find(absl::string_view name) const;

  std::vector<Fabric*> All() const;
  std::vector<PortUse> Ports() const;

  // When the loop that has been quiet for longest last turned.
  Instant OldestTurn() const;
  void Configure(FabricSettings settings);

 private:
  class Watcher;
  std::unique_ptr<Watcher> watcher_;
};

}  // namespace ibfab
