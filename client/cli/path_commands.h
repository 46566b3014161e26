#pragma once

#include "client/cli/command.h"

namespace ibfab::cli {

void AddPathCommand(Commands& commands);
void AddWatchPathsCommand(Commands& commands);
void AddCacheCommands(Commands& commands);

}  // namespace ibfab::cli
