#pragma once

#include "client/cli/command.h"

namespace ibfab::cli {

void AddDoctorCommand(Commands& commands);

}  // namespace ibfab::cli
