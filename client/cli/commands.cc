#include "client/cli/command.h"
#include "client/cli/status_command.h"

namespace ibfab::cli {

Commands AllCommands() {
  Commands commands;
  AddStatusCommand(commands);
  return commands;
}

}  // namespace ibfab::cli
