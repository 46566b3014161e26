#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "daemon/loop/signal.h"
#include "daemon/loop/timeline.h"
#include "daemon/scheduler/request.h"
#include "daemon/scheduler/transport.h"

namespace ibfab {

// How much may be on the wire at once. A port's 512 receive slots are shared by all its users, and
// what overruns them is lost.
struct SchedulerLimits {
  absl::Status Validate() const;  // Refuses windows that could overrun the port.

  // Together at most 16, beyond which new kernels hold SA requests back with no timer running.
  int sa_requests = 12;
  int transfers = 4;

  int rmpp_window = 64;  // Segments, for each transfer.
  int smps = 16;         // VL15 has no flow control.
  int gmps = 128;
  int per_device = 4;
  size_t queued = 65536;  // Transactions, sent or not.
  size_t max_transfer_bytes = 256 << 20;
};

// Totals since the start, and two current values.
struct SchedulerCounters {
  uint64_t mads_sent = 0;
  uint64_t mads_received = 0;
  uint64_t retries = 0;
  uint64_t timeouts = 0;
  uint64_t busy_replies = 0;
  uint64_t redirects = 0;
  uint64_t bad_replies = 0;
  uint64_t refused = 0;  // For a full queue.
  uint64_t transfers_done = 0;
  uint64_t transfers_failed = 0;
  uint64_t queued = 0;
  uint64_t in_flight = 0;
};

class Ticket;

// Runs MAD transactions on one port: queues, windows, retries, deadlines and RMPP.
//
// Clients take turns within a priority, and lower priorities get a small share so that they never
// starve. Requests may overtake each other: where order matters, submit one at a time.
//
// Use on the fabric's loop only. It must outlive its tickets.
class Scheduler {
 public:
  // Runs once, unless the ticket is dropped first, and never inside Submit. It may submit and drop
  // tickets, its own included.
  using Done = absl::AnyInvocable<void(Outcome&)>;
  using Handler = absl::AnyInvocable<void(const Address& from, const Mad& mad)>;

  Scheduler(Timeline& timeline, const SchedulerLimits& limits, uint32_t seed);
  ~Scheduler();

  // Switches to `transport`, which must tell listener() what arrives. Transactions under way fail
  // with kPortDown, and while there is no transport so do new ones. Claims end.
  void Attach(Transport* transport);
  Transport::Listener& listener();

  [[nodiscard]] Ticket Submit(Request request, Done done);

  // Points the requests that follow the SA at `sa`, and starts these of them afresh. Else they
  // could hold every slot while they wait for an SM that is gone.
  enum class Which : uint8_t { kAllSent, kBackingOff };
  void Resend(Which which, const Address& sa);

  // Passes unsolicited MADs of this kind to `handler` while the connection lives, until the next
  // Attach. ALREADY_EXISTS means that another process has claimed them.
  absl::StatusOr<Connection> Claim(MgmtClass mgmt_class, uint8_t class_version, Method method,
                                   Handler handler);

  // Sends at once a MAD that expects no answer, with its TID as it is.
  void Respond(const Address& to, const Mad& mad);

  const SchedulerLimits& limits() const;
  SchedulerCounters counters() const;

 private:
  friend class Ticket;
  class Engine;
  std::unique_ptr<Engine> engine_;
};

// Keeps a transaction alive. Dropping it cancels: nothing more is sent, and there is no callback.
class Ticket {
 public:
  Ticket() = default;
  Ticket(Ticket&& other) noexcept
      : engine_(std::exchange(other.engine_, nullptr)), id_(other.id_) {}
  Ticket& operator=(Ticket&& other) noexcept;
  ~Ticket();

  // For a transaction that gained a caller who can wait longer. An earlier deadline is ignored.
  void ExtendDeadline(Instant deadline);

  // Whether the transaction is unfinished and its request has left at least once.
  bool on_the_wire() const;

 private:
  friend class Scheduler;
  Ticket(Scheduler::Engine* engine, uint64_t id) : engine_(engine), id_(id) {}

  Scheduler::Engine* engine_ = nullptr;
  uint64_t id_ = 0;
};

}  // namespace ibfab
