#pragma once

#include "daemon/loop/signal.h"

namespace ibfab {

// Whether the fabric's routes are known to be in flux. Those who hear of changes say so here, and
// the path cache listens. Use on the fabric's loop only.
class Routing {
 public:
  // A link, a port or the SM has changed, and the SM may not have rerouted yet. Every path learnt
  // so far is suspect, and lookups wait a limited time for Settle.
  void Disturb() { Set(false); }

  // The SM has rerouted. Every path learnt so far is suspect, and new answers can be kept. Call it
  // alone for a change that is known to be over.
  void Settle() { Set(true); }

  bool settled() const { return settled_; }

  Signal<> changed;  // On every call.

 private:
  void Set(bool settled) {
    settled_ = settled;
    changed.Emit();
  }

  bool settled_ = true;
};

}  // namespace ibfab
