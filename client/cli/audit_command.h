#pragma once

#include "client/cli/command.h"

namespace ibfab::cli {

void AddAuditCommand(Commands& commands);

}  // namespace ibfab::cli
