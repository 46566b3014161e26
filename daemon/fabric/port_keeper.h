#pragma once

#include <memory>
#include <vector>

#include "daemon/loop/event_loop.h"
#include "daemon/scheduler/current_port.h"
#include "daemon/scheduler/scheduler.h"
#include "daemon/umad/umad_transport.h"

namespace ibfab {

// Keeps a scheduler attached to one of the ports on offer: the same one while it is active, and
// otherwise the first that is active and opens. Use on `loop` only.
class PortKeeper {
 public:
  PortKeeper(EventLoop& loop, Scheduler& scheduler, CurrentPort& current);
  ~PortKeeper();

  void Offer(std::vector<LocalPort> ports);

  // Why no port is in use, and what to do about it.
  const absl::Status& problem() const { return problem_; }

  // The port in use or else the one that the problem is about, in its true state.
  const LocalPort& port() const { return port_; }

  Signal<> changed;

 private:
  void Choose();
  void Use(const LocalPort& port, absl::Status problem);
  void Close();

  EventLoop& loop_;
  Scheduler& scheduler_;
  CurrentPort& current_;
  std::vector<LocalPort> offered_;
  LocalPort port_;
  absl::Status problem_;
  std::unique_ptr<UmadTransport> transport_;
  bool lost_ = false;
  Timer retry_;
};

// Why a port in this state cannot be used, and what to do about it; OK if it is active.
absl::Status CheckActive(const LocalPort& port);

}  // namespace ibfab
