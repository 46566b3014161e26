#include "daemon/events/settings.h"

namespace ibfab {

absl::Status EventSettings::Validate() const {
  if (reconcile_interval < 1s) {
    return absl::InvalidArgumentError("events.reconcile_interval must be at least 1s");
  }
  if (sm_quiet_time < 100ms || sm_quiet_time > 8s) {
    return absl::InvalidArgumentError("events.sm_quiet_time must be from 100ms to 8s");
  }
  return absl::OkStatus();
}

}  // namespace ibfab
