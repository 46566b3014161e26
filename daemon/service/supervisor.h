#pragma once

#include <string>

#include "daemon/fabric/fabrics.h"

namespace ibfab {

// Keeps systemd informed, from the main thread. Without systemd nobody hears it.
class Supervisor {
 public:
  // Says that the daemon is ready. It is, even with no device: its status then says what is wrong.
  explicit Supervisor(const Fabrics& fabrics);
  ~Supervisor();

  // Feeds the watchdog, but only while every loop turns, and updates `systemctl status`.
  void Tick();
  Duration tick_interval() const { return tick_interval_; }

  void Reloading();
  void Reloaded();

 private:
  const Fabrics& fabrics_;
  Duration tick_interval_ = 2s;
  std::string status_;
  bool stuck_ = false;
};

}  // namespace ibfab
