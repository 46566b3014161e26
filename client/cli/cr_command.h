#pragma once

#include "client/cli/command.h"

namespace ibfab::cli {

void AddCrReadCommands(Commands& commands);  // cr read, cr id, watch cr.
void AddCrWriteCommand(Commands& commands);

}  // namespace ibfab::cli
