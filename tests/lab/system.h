#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

// Processes and files.

#define LAB_RETURN_IF_ERROR(expression)                                     \
  do {                                                                      \
    if (absl::Status status_ = (expression); !status_.ok()) return status_; \
  } while (false)

namespace ibfab::lab {

using Path = std::filesystem::path;
using Environment = std::map<std::string, std::string>;

struct Launch {
  std::vector<std::string> command;
  Environment environment;  // Added to ours.
  int input = 0;
  int output = 1;
  int errors = 2;
  pid_t group = -1;  // The process group to join; -1 for ours.
};

// Starts a program, which is killed if the calling thread ends.
pid_t Spawn(const Launch& launch);
// Whether this child of ours has not exited.
bool IsRunning(pid_t child);
// Ends and reaps every process below this one, which must be a subreaper.
void EndDescendants();

// Polls until `done` holds. False if it does not in time.
bool WaitUntil(const std::function<bool()>& done, int seconds);

// What failed, with errno's explanation.
absl::Status SystemError(absl::string_view what);

// Replaces a file in one step, and makes its folder if need be.
void WriteFile(const Path& path, absl::string_view text);
// Empty if the file cannot be read.
std::string ReadFile(const Path& path);
// The end of a log, for an error message.
std::string Tail(const Path& path);

// Where fetch_programs.sh unpacks the programs that must not be installed.
Path UnpackedPrograms();
// The environment in which they find their libraries.
Environment UnpackedLibraries();

}  // namespace ibfab::lab
