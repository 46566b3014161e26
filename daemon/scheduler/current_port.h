#pragma once

#include <utility>

#include "daemon/loop/signal.h"
#include "daemon/mad/local_port.h"

namespace ibfab {

// The local port through which a fabric is reached. Use on the fabric's loop only.
class CurrentPort {
 public:
  // Not active() while the fabric has no usable port.
  const LocalPort& get() const { return port_; }

  void Set(LocalPort port) {
    if (port == port_) return;
    const LocalPort before = std::exchange(port_, std::move(port));
    changed.Emit(before);
  }

  // Any difference: state, LID, SM, P_Keys, or another port altogether. The scheduler has the new
  // transport by then, and each new transport comes with a change, so this is when to claim again.
  Signal<const LocalPort& /*before*/> changed;

  // The SM asked its clients to register again. Heard only where there are verbs events.
  Signal<> reregister;

 private:
  LocalPort port_;
};

}  // namespace ibfab
