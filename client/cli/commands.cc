#include "client/cli/audit_command.h"
#include "client/cli/command.h"
#include "client/cli/cr_command.h"
#include "client/cli/doctor_command.h"
#include "client/cli/event_commands.h"
#include "client/cli/path_commands.h"
#include "client/cli/raw_command.h"
#include "client/cli/sa_command.h"
#include "client/cli/status_command.h"

namespace ibfab::cli {

Commands AllCommands() {
  Commands commands;
  AddStatusCommand(commands);
  AddDoctorCommand(commands);
  AddPathCommand(commands);
  AddSaCommands(commands);
  AddCrReadCommands(commands);
  AddCrWriteCommand(commands);
  AddAuditCommand(commands);
  AddRawCommands(commands);
  AddEventCommands(commands);
  AddWatchPathsCommand(commands);
  AddCacheCommands(commands);
  return commands;
}

}  // namespace ibfab::cli
