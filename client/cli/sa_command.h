#pragma once

#include "client/cli/command.h"

namespace ibfab::cli {

// "sa TABLE" for each of the SA's tables.
void AddSaCommands(Commands& commands);

}  // namespace ibfab::cli
