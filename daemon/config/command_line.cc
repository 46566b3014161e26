#include "daemon/config/command_line.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"

namespace ibfab {

const char DaemonCommandLine::kDescription[] =
    "Serves this host's InfiniBand fabrics over gRPC: paths, SA queries, CR-space and\n"
    "events. It runs in the foreground and needs no option. SIGHUP reloads the\n"
    "settings and key files, and SIGTERM stops it once calls have drained.";

const std::vector<std::string> DaemonCommandLine::kExamples = {
    "ibfabd",
    "ibfabd --listen unix:/tmp/ibfab.sock --state-dir /tmp/ibfab-state",
    "ibfabd --config /etc/ibfab/ibfabd.toml --check-config",
};

DaemonCommandLine::DaemonCommandLine() {
  sources.AddOptions(options);
  options.Flag("check-config", &check_config,
               "Check the settings and the files they name, and exit");
  options.Flag("version", &version, "Print the version and exit");
  options.Flag("help", &help, "Print this help and exit");
}

absl::Status DaemonCommandLine::Parse(const std::vector<std::string>& words) {
  const auto others = options.Parse(words);
  if (others.ok() && others->empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      others.ok() ? "unexpected argument " + Quoted(others->front()) : others.status().message(),
      "; see ibfabd --help"));
}

std::string DaemonCommandLine::Help() const {
  return absl::StrCat("Usage: ibfabd [OPTION]...\n\n", kDescription, "\n\nOptions:\n",
                      options.Help(), "\nExamples:\n  ", absl::StrJoin(kExamples, "\n  "), "\n");
}

}  // namespace ibfab
