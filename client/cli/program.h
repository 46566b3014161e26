#pragma once

#include <string>
#include <vector>

#include "client/cli/command.h"
#include "client/cli/output.h"
#include "client/cli/session.h"

namespace ibfab::cli {

enum ExitStatus { kSucceeded = 0, kItemFailed = 1, kBadUsage = 2, kRefused = 3 };

// One run of ibfab: finds the command, parses the options and runs it.
class Program {
 public:
  static const char kDescription[];
  static const std::vector<std::string> kExamples;

  Program(Commands commands, Output& out);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  // `words` are the arguments without the program's name.
  ExitStatus Run(const std::vector<std::string>& words);

  const Options& global_options() const { return global_options_; }

 private:
  // Takes the words of the longest name, or start of a name, from among the leading options.
  absl::StatusOr<std::string> TakeName(std::vector<std::string>& words) const;
  ExitStatus ListCommands(const std::string& group, const std::vector<std::string>& others);
  ExitStatus RunCommand(const CommandEntry& entry, const std::vector<std::string>& words);
  void PrintHelp(const CommandEntry& entry, const Command& command);

  const Commands commands_;
  Output& out_;
  GlobalOptions globals_;
  bool help_ = false;
  bool version_ = false;
  Options global_options_;
  std::unique_ptr<Client> client_;
};

}  // namespace ibfab::cli
