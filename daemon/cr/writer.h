#pragma once

#include <list>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/cr/write_batch.h"

namespace ibfab {

// Owns a fabric's write batches, so that each outlives its caller for long enough to record what
// became of the writes that it sent. Use on the fabric's loop only. It must outlive its handles.
class CrWriter {
 public:
  static constexpr size_t kMaxBatches = 256;

  // Dropping the last copy stops the batch.
  using Handle = std::shared_ptr<WriteBatch>;

  explicit CrWriter(CrLink& link);

  // OK, or kQueueFull if Start() must not be called now.
  absl::Status CheckRoom() const;

  // `write` has been validated.
  Handle Start(std::vector<CrDevice> devices, CrWrite write, std::unique_ptr<AuditTrail> trail);

 private:
  struct Slot {
    std::unique_ptr<WriteBatch> batch;
    Connection orphaned;  // Set once the caller has let go.
  };

  CrLink& link_;
  BusyChips busy_;
  std::list<Slot> slots_;
  Timer sweep_;
};

}  // namespace ibfab
