#include "tests/lab/run.h"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <iostream>
#include <mutex>
#include <thread>

#include "common/time.h"
#include "tests/lab/control.h"

namespace ibfab::lab {
namespace {

constexpr int kLabFailed = 125;

sigset_t SignalSet(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

int ExitStatus(int wait_status) {
  return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
}

int Complain(const absl::Status& status) {
  std::cerr << "ibfab-lab: " << status.message() << "\n";
  return kLabFailed;
}

void ClearUp(const Path& folder) {
  EndDescendants();
  // The lab's threads may still be writing a last file.
  WaitUntil(
      [&] {
        std::error_code error;
        std::filesystem::remove_all(folder, error);
        return !error;
      },
      /*seconds=*/2);
}

// The lab's own process.
class Keeper {
 public:
  explicit Keeper(const Path& folder) : lab_(folder) {}

  [[noreturn]] void Run(const LabOptions& options, Launch launch) {
    std::thread(&Keeper::AwaitSignal, this).detach();
    absl::Status status = lab_.Start(options);
    if (status.ok()) status = StartControl(lab_, lab_mutex_);
    if (!status.ok()) Exit(ending_ ? 0 : Complain(status));
    started_ = true;
    command_minds_ctrl_c_from_ = Instant::clock::now() + 1s;
    launch.environment = lab_.environment();
    const pid_t command = Spawn(launch);
    int wait_status = 0;
    for (pid_t ended = 0; ended != command && ended >= 0;) ended = wait(&wait_status);
    Exit(ExitStatus(wait_status));
  }

 private:
  // Ctrl-C reaches the command too, which may want to go on, as a shell does. One that comes as the
  // command starts may miss it.
  void AwaitSignal() {
    const sigset_t signals = SignalSet({SIGINT, SIGTERM, SIGHUP});
    int signal = 0;
    do {
      sigwait(&signals, &signal);
    } while (signal == SIGINT && Instant::clock::now() > command_minds_ctrl_c_from_.load());
    Exit(128 + signal);
  }

  [[noreturn]] void Exit(int status) {
    if (ending_.exchange(true)) {
      while (true) pause();
    }
    if (started_ && lab_mutex_.try_lock()) lab_.Kill();
    ClearUp(lab_.folder());
    _exit(status);
  }

  Lab lab_;
  std::mutex lab_mutex_;
  std::atomic<bool> started_ = false;
  std::atomic<Instant> command_minds_ctrl_c_from_ = kNever;
  std::atomic<bool> ending_ = false;
};

}  // namespace

int Run(const LabOptions& options, std::vector<std::string> command) {
  if (command.empty()) {
    const char* shell = std::getenv("SHELL");
    command = {shell == nullptr ? "sh" : shell};
  }
  const sigset_t signals = SignalSet({SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD});
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  std::string folder = std::filesystem::temp_directory_path() / "ibfab-lab.XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return Complain(SystemError("cannot make " + folder));

  const pid_t self = getpid();
  const pid_t group = getpgrp();
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t keeper = fork();
  if (keeper == 0) {
    const sigset_t nuisances = SignalSet({SIGTTOU, SIGPIPE});
    sigprocmask(SIG_BLOCK, &nuisances, nullptr);
    setpgid(0, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != self) kill(getpid(), SIGTERM);
    Keeper(folder).Run(options, {.command = std::move(command), .group = group});
  }

  int wait_status = 0;
  int stopped_by = 0;
  while (waitpid(keeper, &wait_status, WNOHANG) == 0) {
    siginfo_t info = {};
    const int signal = sigwaitinfo(&signals, &info);
    const bool from_terminal = info.si_code == SI_KERNEL && (signal == SIGINT || signal == SIGQUIT);
    if (signal < 0 || signal == SIGCHLD) continue;
    if (!from_terminal) stopped_by = signal;
    kill(keeper, from_terminal ? SIGINT : SIGTERM);
  }
  ClearUp(folder);
  return stopped_by != 0 ? 128 + stopped_by : ExitStatus(wait_status);
}

}  // namespace ibfab::lab
