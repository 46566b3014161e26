// Prints a manual page or the shell completion, made from the same text as each program's --help.

#include <unistd.h>

#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/cli/program.h"
#include "common/api/api.h"
#include "daemon/config/command_line.h"
#include "daemon/config/key.h"

namespace ibfab {
namespace {

using absl::StrAppend;
using absl::StrCat;

std::string Roff(absl::string_view text) {
  return "\\&" + absl::StrReplaceAll(text, {{"\\", "\\e"},
                                            {"-", "\\-"},
                                            {"'", "\\(aq"},
                                            {"\n\n", "\n.PP\n\\&"},
                                            {"\n", "\n\\&"}});
}

std::string Item(absl::string_view term, absl::string_view text) {
  return StrCat(".TP\n\\fB", Roff(term), "\\fR\n", Roff(text), "\n");
}

std::string Items(const Options& options) {
  std::string page;
  for (const Options::Option& option : options.all()) {
    page += Item(StrCat("--", option.name, " ", option.value_name), option.help);
  }
  return page;
}

std::string Examples(const std::vector<std::string>& lines) {
  return StrCat(".PP\n.EX\n", Roff(absl::StrJoin(lines, "\n")), "\n.EE\n");
}

std::string Start(absl::string_view name, int section, absl::string_view summary,
                  absl::string_view arguments, absl::string_view description) {
  return StrCat(".TH ", name, " ", section, " \"\" \"ibfab ", kVersion, "\"\n.ad l\n.SH NAME\n",
                name, " \\- ", summary, "\n.SH SYNOPSIS\n.B ", name, "\n", arguments,
                "\n.SH DESCRIPTION\n", Roff(description), "\n.SH OPTIONS\n");
}

std::string ClientPage(const cli::Program& program) {
  std::string page = StrCat(Start("ibfab", 1, "query an InfiniBand fabric through ibfabd",
                                  "[OPTION]... COMMAND [ARGUMENT]...", cli::Program::kDescription),
                            Items(program.global_options()), ".SH EXAMPLES\n",
                            Examples(cli::Program::kExamples), ".SH COMMANDS\n");
  for (const cli::CommandEntry& entry : cli::AllCommands()) {
    cli::Command command;
    entry.define(command);
    StrAppend(&page, ".SS ", Roff(StrCat(entry.name, " ", command.arguments)), "\n",
              Roff(command.description), "\n", Items(command.options), Examples(command.examples));
  }
  return page + ".SH SEE ALSO\n.BR ibfabd (8),\n/usr/share/doc/ibfab/README.md\n";
}

std::string DaemonPage(const DaemonCommandLine& daemon) {
  std::string page =
      StrCat(Start("ibfabd", 8, "InfiniBand fabric service", "[OPTION]...", daemon.kDescription),
             Items(daemon.options), ".SH EXAMPLES\n", Examples(daemon.kExamples), ".SH SETTINGS\n",
             Roff("The sample in /etc/ibfab/ibfabd.toml shows each one's default."), "\n");
  Config config;
  const Keys keys = KeysOf(config);
  for (const Key& key : keys.all()) {
    page += Item(key.name, key.help + (key.needs_restart ? ". Takes a restart." : "."));
  }
  return StrCat(page, Item("fabrics.NAME", "The ports of a fabric, best first. Takes a restart."),
                ".SH FILES\n", Item("/etc/ibfab/ibfabd.toml", "The settings."),
                Item("/run/ibfab/ibfab.sock", "The socket."),
                Item("/var/lib/ibfab/audit.log", "The audit log."), ".SH EXIT STATUS\n",
                "0 after a signal to stop, 1 if it cannot run, 2 for bad options or settings.\n",
                ".SH SEE ALSO\n.BR ibfab (1),\n/usr/share/doc/ibfab/README.md\n");
}

std::string Names(const Options& options) {
  return absl::StrJoin(options.all(), " ", [](std::string* out, const Options::Option& option) {
    StrAppend(out, "--", option.name);
  });
}

std::string Completion(const cli::Program& program, const DaemonCommandLine& daemon) {
  std::map<std::string, std::string> next = {{"ibfabd", Names(daemon.options)}};
  for (const cli::CommandEntry& entry : cli::AllCommands()) {
    cli::Command command;
    entry.define(command);
    std::string typed = "ibfab";
    for (const absl::string_view word : absl::StrSplit(entry.name, ' ')) {
      if (!next.contains(StrCat(typed, " ", word))) StrAppend(&next[typed], word, " ");
      StrAppend(&typed, " ", word);
    }
    StrAppend(&next[typed], Names(command.options), " ");
  }
  std::string script = "# Completion for ibfab and ibfabd.\n_ibfab() {\n  local -A next=(\n";
  for (const auto& [typed, words] : next) StrAppend(&script, "    ['", typed, "']='", words, "'\n");
  return StrCat(script, R"(  )
  local typed=${1##*/} word words
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ ${next["$typed $word"]+set} ]] && typed+=" $word"
  done
  words=${next[$typed]}
  [[ $typed != ibfabd && $2 == -* ]] && words+=' )",
                Names(program.global_options()), R"('
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}
complete -o default -F _ibfab ibfab ibfabd
)");
}

}  // namespace
}  // namespace ibfab

int main(int argc, char** argv) {
  ibfab::cli::Output out(STDOUT_FILENO);
  const ibfab::cli::Program program({}, out);
  const ibfab::DaemonCommandLine daemon;
  const std::string file = argc == 2 ? argv[1] : "";
  if (file == "ibfab.1") {
    out.Print(ibfab::ClientPage(program));
  } else if (file == "ibfabd.8") {
    out.Print(ibfab::DaemonPage(daemon));
  } else if (file == "ibfab.bash") {
    out.Print(ibfab::Completion(program, daemon));
  } else {
    return 2;
  }
}
