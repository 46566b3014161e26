#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/options/options.h"
#include "daemon/config/load.h"

namespace ibfab {

// The options of ibfabd.
struct DaemonCommandLine {
  static const char kDescription[];
  static const std::vector<std::string> kExamples;

  DaemonCommandLine();
  DaemonCommandLine(const DaemonCommandLine&) = delete;
  DaemonCommandLine& operator=(const DaemonCommandLine&) = delete;

  absl::Status Parse(const std::vector<std::string>& words);
  std::string Help() const;

  Options options;
  ConfigSources sources;
  bool check_config = false;
  bool help = false;
  bool version = false;
};

}  // namespace ibfab
