#pragma once

#include <cstddef>

#include "absl/status/status.h"
#include "common/time.h"

namespace ibfab {

struct EventSettings {
  absl::Status Validate() const;

  size_t history = 65536;  // Events.

  // The longest time between comparisons with the SA's tables.
  Duration reconcile_interval = 30s;

  // How long the SM must have sent nothing for its sweep to count as over. OpenSM waits 0.8 s for a
  // lost SMP in the middle of one.
  Duration sm_quiet_time = 900ms;
};

}  // namespace ibfab
