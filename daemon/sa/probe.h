#pragma once

#include <array>

#include "daemon/sa/client.h"

namespace ibfab {

// How well the SA serves us: what the scheduler's retries would otherwise hide.
struct SaQuality {
  int asked = 0;  // Small queries, each sent once, that have had their outcome.
  int lost = 0;
  int busy = 0;
  Duration median_round_trip{};
  absl::Status table;  // Of a query for the local port's paths, made if all the others went well.
};

// Measures that, within about two seconds unless the table is slow. It stops at the first loss.
//
// Use on the fabric's loop only. Destroying it cancels it, which `done` may do.
class SaProbe {
 public:
  using Done = absl::AnyInvocable<void(const SaQuality&)>;

  SaProbe(Timeline& timeline, Scheduler& scheduler, SaClient& sa, const LocalPort& port,
          const Terms& terms, Done done);

 private:
  void Ask(Ticket& ticket);
  void OnOutcome(Ticket& ticket, Instant sent, const Outcome& outcome);
  void AskForTable();

  Timeline& timeline_;
  Scheduler& scheduler_;
  SaClient& sa_;
  const LocalPort port_;
  const Terms terms_;
  const Instant enough_;
  Done done_;
  SaQuality quality_;
  std::vector<Duration> round_trips_;
  std::array<Ticket, 4> tickets_;
};

}  // namespace ibfab
