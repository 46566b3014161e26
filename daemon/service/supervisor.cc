#include "daemon/service/supervisor.h"

#include <spdlog/spdlog.h>
#include <systemd/sd-daemon.h>

#include "absl/strings/str_join.h"
#include "common/text.h"

namespace ibfab {
namespace {

// An idle loop turns once a second.
constexpr Duration kStuckAfter = 3s;

std::string Summary(const Fabrics& fabrics) {
  const std::vector<Fabric*> all = fabrics.All();
  if (all.empty()) return std::string(fabrics.Find("").status().message());
  return absl::StrJoin(all, "; ", [](std::string* out, const Fabric* fabric) {
    const absl::Status problem = fabric->status().problem();
    absl::StrAppend(out, fabric->name(), ": ", problem.ok() ? "ready" : problem.message());
  });
}

}  // namespace

Supervisor::Supervisor(const Fabrics& fabrics) : fabrics_(fabrics) {
  if (uint64_t limit_us = 0; sd_watchdog_enabled(/*unset_environment=*/0, &limit_us) > 0) {
    tick_interval_ = std::min<Duration>(tick_interval_, std::chrono::microseconds(limit_us / 4));
  }
  Reloaded();
}

Supervisor::~Supervisor() { sd_notify(0, "STOPPING=1"); }

void Supervisor::Tick() {
  const bool stuck = Instant::clock::now() - fabrics_.OldestTurn() > kStuckAfter;
  if (!std::exchange(stuck_, stuck) && stuck) spdlog::error("one of the daemon's loops is stuck");
  if (stuck) return;
  sd_notify(0, "WATCHDOG=1");
  if (const std::string status = Printable(Summary(fabrics_)); status != status_) {
    status_ = status;
    sd_notifyf(0, "STATUS=%s", status.c_str());
  }
}

void Supervisor::Reloading() { sd_notify(0, "RELOADING=1"); }

void Supervisor::Reloaded() {
  sd_notify(0, "READY=1");
  Tick();
}

}  // namespace ibfab
