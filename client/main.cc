// ibfab: the command-line client.

#include <unistd.h>

#include <cstdlib>

#include "absl/synchronization/mutex.h"
#include "client/cli/program.h"

int main(int argc, char** argv) {
  // gRPC would print its own version of each error.
  setenv("GRPC_VERBOSITY", "NONE", /*overwrite=*/0);
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);  // As in the daemon.
  ibfab::cli::Output out(STDOUT_FILENO);
  ibfab::cli::Program program(ibfab::cli::AllCommands(), out);
  const int status = program.Run({argv + 1, argv + argc});
  out.Flush();
  // Shutting gRPC down in order would take longer than most commands do.
  std::quick_exit(status);
}
