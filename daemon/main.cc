// ibfabd: reads the configuration, wires the parts together and waits for signals.

#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdio>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "common/api/api.h"
#include "common/text.h"
#include "daemon/audit/audit_file.h"
#include "daemon/config/command_line.h"
#include "daemon/fabric/fabrics.h"
#include "daemon/metrics/metrics.h"
#include "daemon/rpc/server.h"
#include "daemon/rpc/services.h"
#include "daemon/service/log.h"
#include "daemon/service/supervisor.h"

// jemalloc then gives back, within seconds, the memory that a burst of calls has freed.
extern "C" const char* const malloc_conf = "background_thread:true,narenas:4,dirty_decay_ms:3000";

namespace ibfab {
namespace {

constexpr int kCannotRun = 1;
constexpr int kBadUsage = 2;

int Refuse(int exit_status, const absl::Status& why) {
  std::fprintf(stderr, "ibfabd: %s\n", Printable(why.message()).c_str());
  return exit_status;
}

// Before any thread starts, so that all inherit the mask.
sigset_t BlockSignals() {
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

// Each client takes a descriptor, and the usual soft limit is 1,024.
void RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void Reload(const ConfigSources& sources, const Config& at_start, Fabrics& fabrics,
            rpc::Server& server) {
  absl::StatusOr<Config> loaded = LoadConfig(sources);
  if (!loaded.ok()) {
    spdlog::error("keeping the old settings: {}", Printable(loaded.status().message()));
    return;
  }
  const auto config = std::make_shared<const Config>(*std::move(loaded));
  for (const std::string& key : KeysAwaitingRestart(at_start, *config)) {
    spdlog::warn("{} has changed, which takes a restart", key);
  }
  SetLogLevel(config->log_level);
  fabrics.Configure(config->fabric);
  server.Configure(config);
  spdlog::info("reloaded the settings");
}

int Serve(const ConfigSources& sources, const std::shared_ptr<const Config>& config) {
  const sigset_t signals = BlockSignals();
  RaiseDescriptorLimit();
  // Debian's Abseil checks the order of every lock that gRPC takes.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  StartLogging();
  SetLogLevel(config->log_level);

  // First, so that a second daemon touches no port.
  auto socket = rpc::UnixSocket::Listen(config->server.socket);
  if (!socket.ok()) return Refuse(kCannotRun, socket.status());

  // Before the fabrics, which note the outcomes of unfinished writes as they end.
  AuditFile audit(config->state_dir + "/" + kAuditFileName);
  Fabrics fabrics(config->fabrics, config->fabric);
  rpc::Router router;
  rpc::AddServices(router, {.fabrics = fabrics, .audit = audit});
  const auto server = rpc::Server::Start(*std::move(socket), router, fabrics, config);
  if (!server.ok()) return Refuse(kCannotRun, server.status());
  const auto metrics = ServeMetrics(config->metrics, fabrics, **server, audit);
  if (!metrics.ok()) return Refuse(kCannotRun, metrics.status());
  spdlog::info("ibfabd {} serves on unix:{}{}{}", kVersion, Printable(config->server.socket),
               config->tls.listen.empty() ? "" : " and ", Printable(config->tls.listen));

  Supervisor supervisor(fabrics);
  const timespec tick = absl::ToTimespec(absl::FromChrono(supervisor.tick_interval()));
  for (int number = 0; number != SIGTERM && number != SIGINT; supervisor.Tick()) {
    number = sigtimedwait(&signals, nullptr, &tick);
    if (number != SIGHUP) continue;
    supervisor.Reloading();
    Reload(sources, *config, fabrics, **server);
    supervisor.Reloaded();
  }
  spdlog::info("stopping");
  return 0;
}

int Main(const std::vector<std::string>& words) {
  DaemonCommandLine command_line;
  if (const absl::Status status = command_line.Parse(words); !status.ok()) {
    return Refuse(kBadUsage, status);
  }
  if (command_line.help) {
    std::fputs(command_line.Help().c_str(), stdout);
    return 0;
  }
  if (command_line.version) {
    std::printf("ibfabd %s\n", kVersion);
    return 0;
  }
  absl::StatusOr<Config> config = LoadConfig(command_line.sources);
  if (!config.ok()) return Refuse(kBadUsage, config.status());
  if (command_line.check_config) {
    std::printf("%s: OK\n", config->file.empty() ? "No configuration file; the defaults"
                                                 : Printable(config->file).c_str());
    return 0;
  }
  return Serve(command_line.sources, std::make_shared<const Config>(*std::move(config)));
}

}  // namespace
}  // namespace ibfab

int main(int argc, char** argv) { return ibfab::Main({argv + 1, argv + argc}); }
