#pragma once

#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "common/error.h"

namespace ibfab {

inline constexpr Reason kAuditFailed{"audit_failed", absl::StatusCode::kFailedPrecondition};

// Where audit records go, as whole lines and in the order of the calls. Make them with AuditTrail.
// Thread-safe, and no method waits for the disk.
class AuditLog {
 public:
  using Done = absl::AnyInvocable<void(const absl::Status&)>;

  virtual ~AuditLog() = default;

  // For what is about to be done. `done` runs once, on any thread: with OK when these lines and all
  // earlier ones are on the disk, or with kAuditFailed, and then these are not tried again.
  virtual void Commit(std::string lines, Done done) = 0;

  // For what has happened. The lines are written soon, or else kept until they can be.
  virtual void Note(std::string lines) = 0;

  // As Note, for one line that any caller can cause. A flood of them is only counted, so that it
  // cannot fill the disk.
  virtual void NoteRefusal(std::string line) = 0;
};

}  // namespace ibfab
