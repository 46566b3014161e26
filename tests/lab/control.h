#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tests/lab/lab.h"

// Inside a lab, ibfab-lab hands its arguments to the lab's own process over a socket.

namespace ibfab::lab {

struct Outcome {
  int exit_status;
  std::string text;  // An error message, unless the status is 0.
};

// Serves commands on a thread of its own, which holds `mutex` during each.
absl::Status StartControl(Lab& lab, std::mutex& mutex);

// Has the lab in `folder` carry out a command.
Outcome CallControl(const Path& folder, const std::vector<std::string>& arguments);

}  // namespace ibfab::lab
