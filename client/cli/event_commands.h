#pragma once

#include "client/cli/command.h"

namespace ibfab::cli {

// "events" and "watch events".
void AddEventCommands(Commands& commands);

}  // namespace ibfab::cli
