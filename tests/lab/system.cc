#include "tests/lab/system.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/time.h"

namespace ibfab::lab {
namespace {

constexpr Duration kTimeToExit = 2s;

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<pid_t> Children() {
  std::vector<pid_t> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const pid_t pid = std::atoi(entry.path().filename().c_str());
    if (pid > 0 && IsRunning(pid)) children.push_back(pid);
  }
  return children;
}

}  // namespace

pid_t Spawn(const Launch& launch) {
  Environment merged = launch.environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    merged.insert(
        std::pair<std::string, std::string>(absl::StrSplit(*entry, absl::MaxSplits('=', 1))));
  }
  std::vector<std::string> variables;
  for (const auto& [name, value] : merged) variables.push_back(absl::StrCat(name, "=", value));
  std::vector<std::string> command = launch.command;
  const std::vector<char*> arguments = Pointers(command);
  std::vector<char*> environment = Pointers(variables);

  const pid_t pid = fork();
  if (pid != 0) return pid;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (launch.group >= 0) setpgid(0, launch.group);
  dup2(launch.input, 0);
  dup2(launch.output, 1);
  dup2(launch.errors, 2);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  environ = environment.data();  // So that the search uses the new PATH.
  execvp(arguments[0], arguments.data());
  dprintf(2, "ibfab-lab: cannot run %s: %m\n", arguments[0]);
  _exit(127);
}

bool IsRunning(pid_t child) {
  siginfo_t info = {};
  return child > 0 && waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
         info.si_pid == 0;
}

// The children of each process that ends become ours, and are found in the next round.
void EndDescendants() {
  const Instant patience_ends = std::chrono::steady_clock::now() + kTimeToExit;
  std::set<pid_t> asked;
  while (true) {
    pid_t reaped = 0;
    do {
      reaped = waitpid(-1, nullptr, WNOHANG);
    } while (reaped > 0);
    if (reaped < 0) return;
    const bool patient = std::chrono::steady_clock::now() < patience_ends;
    for (const pid_t child : Children()) {
      if (!patient || asked.insert(child).second) kill(child, patient ? SIGTERM : SIGKILL);
    }
    std::this_thread::sleep_for(5ms);
  }
}

bool WaitUntil(const std::function<bool()>& done, int seconds) {
  const Instant deadline = std::chrono::steady_clock::now() + std::chrono::seconds(seconds);
  while (!done()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(5ms);
  }
  return true;
}

absl::Status SystemError(absl::string_view what) {
  return absl::UnavailableError(absl::StrCat(what, ": ", std::strerror(errno)));
}

void WriteFile(const Path& path, absl::string_view text) {
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  // A name that no listing of a sysfs folder takes for an entry.
  const Path draft = path.parent_path() / (".new." + path.filename().string());
  const bool written = static_cast<bool>(std::ofstream(draft) << text << std::flush);
  if (!written || std::rename(draft.c_str(), path.c_str()) != 0) {
    std::fprintf(stderr, "ibfab-lab: cannot write %s: %m\n", path.c_str());
  }
}

std::string ReadFile(const Path& path) {
  std::string text;
  std::getline(std::ifstream(path), text, '\0');
  return text;
}

std::string Tail(const Path& path) {
  const std::string text = ReadFile(path);
  return text.substr(text.size() - std::min<size_t>(text.size(), 1500));
}

// Not from $HOME, which Bazel changes for tests.
Path UnpackedPrograms() {
  if (const char* folder = std::getenv("IBFAB_LAB_PROGRAMS")) return folder;
  const passwd* user = getpwuid(getuid());
  return Path(user == nullptr ? "/" : user->pw_dir) / ".cache/ibfab/programs";
}

Environment UnpackedLibraries() { return {{"LD_LIBRARY_PATH", UnpackedPrograms() / "lib"}}; }

}  // namespace ibfab::lab
