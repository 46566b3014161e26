#pragma once

#include "client/cli/command.h"

namespace ibfab::cli {

// "sa raw" and "mad get".
void AddRawCommands(Commands& commands);

}  // namespace ibfab::cli
