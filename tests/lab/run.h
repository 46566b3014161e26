#pragma once

#include <string>
#include <vector>

#include "tests/lab/lab.h"

namespace ibfab::lab {

// Starts a lab, runs `command` in it and returns the command's exit status.
//
// The lab is a child process outside our process group. Each of the two clears up, ending all that
// the command left running and removing the folder, so that either may be killed.
int Run(const LabOptions& options, std::vector<std::string> command);

}  // namespace ibfab::lab
