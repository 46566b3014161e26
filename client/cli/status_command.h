#pragma once

#include "client/cli/command.h"

namespace ibfab::cli {

void AddStatusCommand(Commands& commands);

}  // namespace ibfab::cli
