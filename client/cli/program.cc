#include "client/cli/program.h"

#include <limits>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/api/api.h"
#include "common/text.h"

namespace ibfab::cli {
namespace {

bool IsNamed(const CommandEntry& entry, const std::string& name) {
  const auto matches = [&](const std::string& own) { return absl::EqualsIgnoreCase(own, name); };
  return matches(entry.name) || absl::c_any_of(entry.aliases, matches);
}

bool IsInGroup(const CommandEntry& entry, const std::string& group) {
  return group.empty() || absl::StartsWithIgnoreCase(entry.name, group + " ");
}

// Against a description such as "ADDRESS [VALUE] TARGET...".
absl::Status CheckCount(const std::vector<std::string>& arguments, const std::string& description) {
  size_t most = 0;
  for (const absl::string_view word : absl::StrSplit(description, ' ', absl::SkipEmpty())) {
    if (most++ >= arguments.size() && !absl::StartsWith(word, "[")) {
      return absl::InvalidArgumentError(absl::StrCat("missing ", absl::StripSuffix(word, "...")));
    }
  }
  const bool repeats = absl::EndsWith(description, "...") || absl::EndsWith(description, "...]");
  if (repeats || arguments.size() <= most) return absl::OkStatus();
  return absl::InvalidArgumentError("unexpected argument " + Quoted(arguments[most]));
}

ExitStatus BadUsage(absl::string_view message, absl::string_view name) {
  Warn(absl::StrCat(message, "; see ibfab ", name, name.empty() ? "" : " ", "--help"));
  return kBadUsage;
}

ExitStatus Report(const absl::Status& error) {
  Warn(error.message());
  return absl::IsInvalidArgument(error) || absl::IsOutOfRange(error) ? kBadUsage : kRefused;
}

std::string Examples(const std::vector<std::string>& lines) {
  return lines.empty() ? "" : absl::StrCat("\nExamples:\n  ", absl::StrJoin(lines, "\n  "), "\n");
}

}  // namespace

const char Program::kDescription[] =
    "Asks ibfabd about an InfiniBand fabric.\n\n"
    "A TARGET is a LID (17, 0x11), a LID range (1-2048), a port or node GUID, a GID,\n"
    "a node name, host:NAME (Slurm host lists work), all:switches, all:adapters, or\n"
    "@FILE with one target a line (@- is standard input).\n\n"
    "Exit status: 0 all succeeded, 1 some item failed, 2 bad usage, 3 daemon\n"
    "unreachable or request refused.";

const std::vector<std::string> Program::kExamples = {
    "ibfab status",          "ibfab path 'host:dgx-[01-64]'",
    "ibfab sa nodes --json", "ibfab cr read 0xf0014 all:switches",
    "ibfab watch events",
};

Program::Program(Commands commands, Output& out) : commands_(std::move(commands)), out_(out) {
  Options& options = global_options_;
  ClientOptions& client = globals_.client;
  options.Custom("server", "ADDRESS",
                 "unix:PATH or HOST:PORT, or several with commas (IBFAB_SERVER)",
                 [&client](absl::string_view address) {
                   // An unset shell variable must not send a command to the default daemon.
                   if (address.empty()) return absl::InvalidArgumentError("the address is empty");
                   return ParseValue(address, &client.server);
                 });
  options.Value("fabric", "NAME", &globals_.fabric, "Which fabric, if the daemon serves several");
  options.Value("timeout", "TIME", &globals_.timeout,
                "Give up after this long, such as 500ms or 2m. Without it a call goes on while it "
                "makes progress");
  options.Flag("json", &globals_.json, "Print one JSON object a line");
  options.Value("tls-ca", "FILE", &client.tls_ca, "The daemons' authority (IBFAB_TLS_CA)");
  options.Value("tls-cert", "FILE", &client.tls_certificate, "Your certificate (IBFAB_TLS_CERT)");
  options.Value("tls-key", "FILE", &client.tls_key, "Its private key (IBFAB_TLS_KEY)");
  options.Value("tls-server-name", "NAME", &client.tls_server_name,
                "The name in the daemons' certificates, if not the first host "
                "(IBFAB_TLS_SERVER_NAME)");
  options.Flag("version", &version_, "Print the version and exit");
  options.Flag("help", &help_, "Print help and exit");
}

absl::StatusOr<std::string> Program::TakeName(std::vector<std::string>& words) const {
  for (std::string name;;) {
    auto rest = global_options_.ParseLeading(words);
    if (!rest.ok()) return rest.status();
    words = *std::move(rest);
    if (words.empty()) return name;
    const std::string longer = name.empty() ? words[0] : absl::StrCat(name, " ", words[0]);
    const auto fits = [&](const CommandEntry& entry) {
      return IsNamed(entry, longer) || IsInGroup(entry, longer);
    };
    if (words[0].empty() || absl::c_none_of(commands_, fits)) return name;
    name = longer;
    words.erase(words.begin());
  }
}

ExitStatus Program::Run(const std::vector<std::string>& all_words) {
  help_ = !all_words.empty() && all_words[0] == "help";
  std::vector<std::string> words(all_words.begin() + (help_ ? 1 : 0), all_words.end());
  const auto name = TakeName(words);
  if (!name.ok()) return BadUsage(name.status().message(), "");
  if (version_) {
    out_.Print(absl::StrCat("ibfab ", kVersion, "\n"));
    return kSucceeded;
  }
  for (const CommandEntry& entry : commands_) {
    if (IsNamed(entry, *name)) return RunCommand(entry, words);
  }
  return ListCommands(*name, words);
}

ExitStatus Program::ListCommands(const std::string& group, const std::vector<std::string>& others) {
  const std::string prefix = group.empty() ? "" : group + " ";
  if (!others.empty()) {
    const bool is_option = absl::StartsWith(others[0], "-");
    return BadUsage(is_option ? absl::StrCat("expected a command before ", Quoted(others[0]))
                              : "unknown command " + Quoted(prefix + others[0]),
                    group);
  }
  // A large group shows as one line until it is asked about.
  constexpr ptrdiff_t kLargestListedGroup = 6;
  std::vector<std::pair<std::string, std::string>> rows;
  for (const CommandEntry& entry : commands_) {
    if (!IsInGroup(entry, group)) continue;
    const std::string first = entry.name.substr(0, entry.name.find(' '));
    const auto in_same_group = [&](const CommandEntry& other) { return IsInGroup(other, first); };
    if (!group.empty() || absl::c_count_if(commands_, in_same_group) <= kLargestListedGroup) {
      rows.emplace_back(entry.name, entry.summary);
    } else if (rows.empty() || rows.back().first != first + " ...") {
      rows.emplace_back(first + " ...", absl::StrCat("See ibfab ", first, " --help"));
    }
  }
  if (!help_) {
    BadUsage("expected a command", group);
    std::fputs(HelpColumns(rows).c_str(), stderr);
    return kBadUsage;
  }
  out_.Print(absl::StrCat("Usage: ibfab [OPTION]... ", prefix, "COMMAND [ARGUMENT]...\n\n"));
  if (group.empty()) out_.Print(absl::StrCat(kDescription, "\n\n"));
  out_.Print(absl::StrCat("Commands (each has its own --help):\n", HelpColumns(rows),
                          "\nOptions, before or after the command:\n", global_options_.Help(),
                          group.empty() ? Examples(kExamples) : ""));
  return kSucceeded;
}

void Program::PrintHelp(const CommandEntry& entry, const Command& command) {
  out_.Print(absl::StrCat("Usage: ibfab ", entry.name, " [OPTION]...",
                          command.arguments.empty() ? "" : " ", command.arguments, "\n\n",
                          command.description.empty() ? entry.summary + "." : command.description,
                          "\n"));
  if (!entry.aliases.empty()) {
    out_.Print(absl::StrCat("\nAlso: ", absl::StrJoin(entry.aliases, ", "), "\n"));
  }
  if (!command.options.all().empty()) out_.Print("\nOptions:\n" + command.options.Help());
  out_.Print(Examples(command.examples));
  out_.Print(
      "\nSee ibfab --help for targets, and for --json, --fabric and the other global options.\n");
}

ExitStatus Program::RunCommand(const CommandEntry& entry, const std::vector<std::string>& words) {
  Command command;
  entry.define(command);
  Options options = command.options;
  options.Include(global_options_);
  auto arguments = options.Parse(words);
  if (!arguments.ok()) return BadUsage(arguments.status().message(), entry.name);
  if (version_) return Run({});
  if (help_) {
    PrintHelp(entry, command);
    return kSucceeded;
  }
  if (const absl::Status count = CheckCount(*arguments, command.arguments); !count.ok()) {
    return BadUsage(count.message(), entry.name);
  }
  if (globals_.timeout == Duration::zero()) return BadUsage("--timeout must be above 0", "");

  auto client = Client::Connect(globals_.client);
  if (!client.ok()) return Report(client.status());
  client_ = *std::move(client);
  Session session(globals_, *std::move(arguments), *client_, out_);
  const absl::Status status = command.run(session);
  out_.Flush();
  if (!status.ok()) return Report(status);
  return session.failed() ? kItemFailed : kSucceeded;
}

}  // namespace ibfab::cli
