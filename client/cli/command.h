#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "common/options/options.h"

namespace ibfab::cli {

class Session;

// What one command takes and does. See status_command.cc for an example.
struct Command {
  // Such as "ADDRESS [VALUE] TARGET...". The number of arguments is checked against it.
  std::string arguments;
  // Paragraphs for --help and the manual, wrapped at 80 columns.
  std::string description;
  // Whole command lines.
  std::vector<std::string> examples;
  Options options;
  // An INVALID_ARGUMENT or OUT_OF_RANGE error exits with status 2 and any other with 3. For status
  // 1, call Session::MarkFailed().
  std::function<absl::Status(Session&)> run;

  // A new T that lives as long as the command: somewhere for options to put their values.
  template <typename T>
  T& Keep() {
    return *static_cast<T*>(kept.emplace_back(std::make_shared<T>()).get());
  }
  std::vector<std::shared_ptr<void>> kept;
};

// A command's line in the list of commands. It is defined only when it is needed.
struct CommandEntry {
  std::string name;     // One word or more: "status", "cr read". Case does not matter.
  std::string summary;  // A few words, without a full stop.
  std::function<void(Command&)> define;
  std::vector<std::string> aliases = {};  // Whole names: "sa NR".
};

using Commands = std::vector<CommandEntry>;

// Every command of ibfab, in the order of its help.
Commands AllCommands();

}  // namespace ibfab::cli
