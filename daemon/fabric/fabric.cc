#include "daemon/fabric/fabric.h"

#include <spdlog/spdlog.h>

#include <future>
#include <mutex>
#include <random>

#include "daemon/cr/writer.h"
#include "daemon/directory/directory.h"
#include "daemon/events/monitor.h"
#include "daemon/fabric/port_keeper.h"
#include "daemon/paths/resolver.h"
#include "daemon/records/table_reader.h"

namespace ibfab {

// In order of need: each is destroyed before those that it uses.
struct Fabric::Modules {
  Modules(const std::string& name, EventLoop& loop, const FabricSettings& settings)
      : name(name),
        scheduler(loop.timeline(), settings.limits, std::random_device()()),
        keeper(loop, scheduler, port),
        sa(loop.timeline(), scheduler, port, settings.sm_key),
        directory(loop.timeline(), sa, port, settings.node_names),
        paths(loop.timeline(), port, sa, directory, routing, settings.paths),
        events(loop.timeline(), scheduler, sa, port, directory, routing, settings.events),
        cr_link(loop.timeline(), scheduler, port, settings.cr_keys) {
    connections = {
        keeper.changed.Connect([this] { PublishStatus(); }),
        sa.health_changed.Connect([this] { PublishStatus(); }),
        events.subscription().state_changed.Connect([this] { PublishStatus(); }),
        directory.changed.Connect([this](const NodeMap*, const NodeMap&) { PublishStatus(); })};
    PublishStatus();
  }

  void Configure(FabricSettings settings) {
    sa.SetKey(settings.sm_key);
    events.Configure(settings.events);
    paths.Configure(settings.paths);
    cr_link.SetKeys(std::move(settings.cr_keys));
    directory.SetNames(std::move(settings.node_names));
  }

  void PublishStatus() {
    const auto nodes = directory.Snapshot();
    FabricStatus now{.port = keeper.port(),
                     .port_problem = keeper.problem(),
                     .sa_problem = sa.health(),
                     .reports_problem = events.subscription().state(),
                     .known_ports = nodes ? nodes->ports().size() : 0};
    // The first moments, before the SA has had time to answer, are no news.
    const absl::Status& problem = now.problem();
    if (now.ready() && (!status.ready() || now.port.name() != status.port.name())) {
      spdlog::info("fabric {}: ready on port {}, LID {}; the SM is at LID {}", name,
                   now.port.name(), Raw(now.port.lid), Raw(now.port.sm_lid));
    } else if (problem != logged && !problem.ok() && !now.port.device.empty() &&
               (nodes || !Is(problem, kSaNotAnswering))) {
      spdlog::warn("fabric {}: {}", name, std::string(problem.message()));
    }
    logged = problem;
    if (const absl::Status& refusal = now.reports_problem;
        refusal != status.reports_problem && !refusal.ok() && !absl::IsUnavailable(refusal)) {
      spdlog::warn("fabric {}: {}; polling instead", name, std::string(refusal.message()));
    }
    const std::lock_guard lock(mutex);
    status = std::move(now);
  }

  const std::string& name;
  std::mutex mutex;
  FabricStatus status;
  absl::Status logged;

  CurrentPort port;
  Scheduler scheduler;
  PortKeeper keeper;
  SaClient sa;
  Directory directory;
  Routing routing;
  PathResolver paths;
  TableBudget table_budget;
  EventMonitor events;
  CrLink cr_link;
  CrWriter cr_writer{cr_link};

  std::vector<Connection> connections;
};

Fabric::Fabric(std::string name, const FabricSettings& settings)
    : name_(std::move(name)), loop_("fabric") {
  loop_.PostAndWait([&] { modules_ = std::make_unique<Modules>(name_, loop_, settings); });
}

Fabric::~Fabric() {
  std::promise<void> unsubscribed;
  Post([&] { events().subscription().Close([&] { unsubscribed.set_value(); }); });
  unsubscribed.get_future().wait();
  loop_.PostAndWait([this] { modules_.reset(); });
  loop_.Stop();
}

FabricStatus Fabric::status() const {
  const std::lock_guard lock(modules_->mutex);
  return modules_->status;
}

void Fabric::Configure(FabricSettings settings) {
  Post([this, settings = std::move(settings)]() mutable {
    modules_->Configure(std::move(settings));
  });
}

void Fabric::OfferPorts(std::vector<LocalPort> ports) {
  Post([this, ports = std::move(ports)]() mutable { modules_->keeper.Offer(std::move(ports)); });
}

void Fabric::OnReregister(std::string port_name) {
  Post([this, port_name = std::move(port_name)] {
    if (port().get().name() == port_name) port().reregister.Emit();
  });
}

CurrentPort& Fabric::port() { return modules_->port; }
Scheduler& Fabric::scheduler() { return modules_->scheduler; }
SaClient& Fabric::sa() { return modules_->sa; }
Directory& Fabric::directory() { return modules_->directory; }
Routing& Fabric::routing() { return modules_->routing; }
PathResolver& Fabric::paths() { return modules_->paths; }
TableBudget& Fabric::table_budget() { return modules_->table_budget; }
EventMonitor& Fabric::events() { return modules_->events; }
CrLink& Fabric::cr_link() { return modules_->cr_link; }
CrWriter& Fabric::cr_writer() { return modules_->cr_writer; }

}  // namespace ibfab
