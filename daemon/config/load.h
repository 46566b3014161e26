#pragma once

#include <map>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "common/options/options.h"
#include "daemon/config/config.h"

namespace ibfab {

// What the command line says. It applies again at each reload.
struct ConfigSources {
  // Adds --config and the flag of each key that has one.
  void AddOptions(Options& options);

  std::string file;                              // Empty means the default one, if it exists.
  std::map<std::string, std::string> overrides;  // By key.
};

// Defaults, then the file, then the overrides. Reads every file that a setting names. An error
// names the file and line, or the option.
absl::StatusOr<Config> LoadConfig(const ConfigSources& sources);

// The keys that differ between the two, among those that only a restart applies.
std::set<std::string> KeysAwaitingRestart(const Config& at_start, const Config& reloaded);

}  // namespace ibfab
