#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "daemon/loop/event_loop.h"
#include "daemon/mad/local_port.h"

namespace ibfab {

struct FoundPort {
  friend bool operator==(const FoundPort&, const FoundPort&) = default;

  LocalPort port;
  std::string unusable;  // Why it can never carry InfiniBand MADs; empty if it can.
};

// Follows this host's RDMA ports: by verbs events where there are any, and by sysfs regardless.
// Use on `loop` only.
class PortScanner {
 public:
  // Looks once before it returns.
  explicit PortScanner(EventLoop& loop);
  ~PortScanner();

  const std::vector<FoundPort>& ports() const { return ports_; }

  Signal<> changed;
  Signal<const std::string& /*port name*/> reregister;

 private:
  class Verbs;

  void Poll();
  bool LooksUnchanged() const;
  void Scan();

  EventLoop& loop_;
  std::vector<std::string> devices_;
  std::vector<FoundPort> ports_;
  std::map<std::string, std::unique_ptr<Verbs>> verbs_;
  Instant next_scan_;
  Timer timer_;
};

}  // namespace ibfab
