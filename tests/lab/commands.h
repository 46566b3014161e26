#pragma once

#include <string>
#include <vector>

#include "tests/lab/control.h"
#include "tests/lab/lab.h"

namespace CLI {
class App;
}

namespace ibfab::lab {

// Adds the commands that act on a running lab to `app`, so that it can check and explain them.
// Call it once.
void DeclareCommands(CLI::App& app);

// Carries one of them out.
Outcome Execute(Lab& lab, std::vector<std::string> arguments);

}  // namespace ibfab::lab
