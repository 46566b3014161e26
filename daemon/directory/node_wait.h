#pragma once

#include <memory>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "daemon/directory/directory.h"

namespace ibfab {

// Waits for the directory's first load, for work that cannot expand its targets without it.
//
// Use on the fabric's loop only. Destroying it cancels.
class NodeWait {
 public:
  // Runs once, never inside the constructor, and may destroy the wait. An error is the SA's health
  // (at once, unless the SA is merely silent) or else kDeadlinePassed.
  using Done = absl::AnyInvocable<void(absl::StatusOr<std::shared_ptr<const NodeMap>>)>;

  NodeWait(Timeline& timeline, Directory& directory, SaClient& sa, Instant deadline, Done done);

 private:
  void Check(Instant now);

  Directory& directory_;
  SaClient& sa_;
  const Instant deadline_;
  Done done_;
  Timer timer_;
  Connection loaded_;
  Connection health_changed_;
};

}  // namespace ibfab
