#include "daemon/cr/writer.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace ibfab {

CrWriter::CrWriter(CrLink& link)
    : link_(link), sweep_(link.timeline(), [this] {
        slots_.remove_if([](const Slot& slot) { return slot.orphaned && slot.batch->done(); });
      }) {}

absl::Status CrWriter::CheckRoom() const {
  if (slots_.size() < kMaxBatches) return absl::OkStatus();
  return Fail(kQueueFull, absl::StrCat(kMaxBatches, " write batches are under way already"));
}

CrWriter::Handle CrWriter::Start(std::vector<CrDevice> devices, CrWrite write,
                                 std::unique_ptr<AuditTrail> trail) {
  Slot& slot = slots_.emplace_back();
  slot.batch = std::make_unique<WriteBatch>(link_, busy_, std::move(devices), std::move(write),
                                            std::move(trail));
  return {slot.batch.get(), [this, &slot](WriteBatch* batch) {
            slot.orphaned = batch->progressed.Connect([this] { sweep_.Soon(); });
            batch->Stop(absl::CancelledError("the caller went away"));
            sweep_.Soon();
          }};
}

}  // namespace ibfab
