#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "daemon/fabric/settings.h"
#include "daemon/loop/event_loop.h"
#include "daemon/mad/local_port.h"

namespace ibfab {

class CrLink;
class CrWriter;
class Directory;
class EventMonitor;
class PathResolver;
class Routing;
class TableBudget;

struct FabricStatus {
  const absl::Status& problem() const { return port_problem.ok() ? sa_problem : port_problem; }
  bool ready() const { return problem().ok(); }

  LocalPort port;                // The one in use, or last in use.
  absl::Status port_problem;     // Why no port is usable, and what to do about it.
  absl::Status sa_problem;       // SaClient::health.
  absl::Status reports_problem;  // Subscription::state. Without Reports the daemon polls.
  size_t known_ports = 0;        // In the node directory.
};

// One subnet: a thread, the local port in use, and the modules that work through it.
class Fabric {
 public:
  Fabric(std::string name, const FabricSettings& settings);
  ~Fabric();

  // Any thread.
  const std::string& name() const { return name_; }
  void Post(EventLoop::Task task) { loop_.Post(std::move(task)); }
  Instant last_turn() const { return loop_.last_turn(); }
  FabricStatus status() const;
  void Configure(FabricSettings settings);

  // Any thread. This host's ports on the fabric, best first. It stays on the port in use while that
  // is active.
  void OfferPorts(std::vector<LocalPort> ports);
  void OnReregister(std::string port_name);

  // Any thread may take these references. Only the loop may use them, unless a method says
  // otherwise.
  Timeline& timeline() { return loop_.timeline(); }
  CurrentPort& port();
  Scheduler& scheduler();
  SaClient& sa();
  Directory& directory();
  Routing& routing();
  PathResolver& paths();
  TableBudget& table_budget();
  EventMonitor& events();
  CrLink& cr_link();
  CrWriter& cr_writer();

 private:
  struct Modules;

  const std::string name_;
  EventLoop loop_;
  std::unique_ptr<Modules> modules_;  // Made and destroyed on the loop.
};

}  // namespace ibfab
