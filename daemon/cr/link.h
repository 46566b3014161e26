#pragma once

#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "daemon/cr/settings.h"
#include "daemon/directory/target.h"
#include "daemon/loop/timeline.h"
#include "daemon/scheduler/current_port.h"
#include "daemon/scheduler/scheduler.h"

namespace ibfab {

inline constexpr Reason kNotSent{"not_sent", absl::StatusCode::kAborted};

// One port of a batch.
struct CrDevice {
  static CrDevice From(Match match);

  friend bool operator==(const CrDevice&, const CrDevice&) = default;

  std::string label;
  absl::Status problem;  // Why it cannot be addressed at all.
  Lid lid{};
  bool by_lid = true;  // Otherwise the caller means this node, whatever its LID.
  // Zero or empty for a LID that the directory does not hold.
  Gid gid;
  Guid node_guid{};
  std::string name;
};

// Sends MADs to devices, each with its device's key. Use on the fabric's loop only.
class CrLink {
 public:
  static constexpr size_t kMaxReservedBytes = 512 << 20;

  CrLink(Timeline& timeline, Scheduler& scheduler, CurrentPort& port, CrKeys keys)
      : timeline_(timeline), scheduler_(scheduler), port_(port), keys_(std::move(keys)) {}

  void SetKeys(CrKeys keys) { keys_ = std::move(keys); }

  [[nodiscard]] Ticket Send(const CrDevice& device, const Mad& mad, Retry retry, const Terms& terms,
                            Scheduler::Done done);

  // A share of the fabric for one call, which holds so many devices and dwords while the share
  // lives. kQueueFull if CR-space calls would take more than half the scheduler's queue, or too
  // much memory.
  absl::StatusOr<Connection> Reserve(size_t devices, size_t dwords);

  Timeline& timeline() { return timeline_; }
  const SchedulerLimits& limits() const { return scheduler_.limits(); }

 private:
  DeviceKey KeyOf(const CrDevice& device, const KeyRing& ring) const;

  Timeline& timeline_;
  Scheduler& scheduler_;
  CurrentPort& port_;
  CrKeys keys_;
  size_t reserved_requests_ = 0;
  size_t reserved_bytes_ = 0;
};

// OK if a reply came. Otherwise why not, for the user: kNotSent if the request never left.
absl::Status CheckAnswered(const Outcome& outcome);

// kNotSent, with the message of `cause`.
absl::Status NotSent(const absl::Status& cause);

}  // namespace ibfab
