#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace ibfab {

// A stable word that tells programs why something failed, and the status code that goes with it.
// Each package declares the reasons that it gives.
struct Reason {
  absl::string_view name;
  absl::StatusCode code;
};

// A status that carries `reason`, and the reply's MAD status if that was the cause.
absl::Status Fail(Reason reason, absl::string_view message, uint16_t mad_status = 0);

// The reason that `status` carries, or else its code in lower case ("invalid_argument").
std::string ReasonOf(const absl::Status& status);
bool Is(const absl::Status& status, Reason reason);
uint16_t MadStatusOf(const absl::Status& status);

}  // namespace ibfab
