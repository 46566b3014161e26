#pragma once

#include <optional>
#include <vector>

#include "daemon/fabric/port_keeper.h"
#include "daemon/sa/client.h"

namespace ibfab {

// Finds out which subnet a port is on, by asking its SA about ports whose subnet is known. LIDs and
// prefixes cannot tell: two fabrics often have the same. Use on `loop` only.
class SubnetProbe {
 public:
  // The index of the first landmark that the SA knows, or nothing if it knows none. Runs once, and
  // may destroy the probe.
  using Done = absl::AnyInvocable<void(absl::StatusOr<std::optional<size_t>>)>;

  SubnetProbe(EventLoop& loop, const LocalPort& port, SmKey key, std::vector<Guid> landmarks,
              Done done);

 private:
  void Ask(size_t index);
  void Finish(absl::StatusOr<std::optional<size_t>> result);

  Timeline& timeline_;
  std::vector<Guid> landmarks_;
  CurrentPort port_;
  Scheduler scheduler_;
  PortKeeper keeper_;
  SaClient sa_;
  Ticket ticket_;
  absl::StatusOr<std::optional<size_t>> result_;
  Timer finish_;
};

}  // namespace ibfab
