#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "daemon/cr/reader.h"

namespace ibfab {

inline constexpr size_t kMaxReadDwords = 1 << 22;  // For each device.

// Reads a list of devices, and hands out the results in its order.
//
// Devices run ahead of a slow one, or of a slow taker, until their results fill the buffer; no more
// are then begun. Use on the fabric's loop only. Destroying it cancels it.
class ReadBatch {
 public:
  static constexpr size_t kBufferBytes = 32 << 20;

  struct Result {
    const CrDevice& device;
    CrReading reading;
  };

  // `on_progress` runs from a timer: at once when there is much to take or nothing more to come,
  // and else shortly after a device finishes. It may destroy the batch.
  ReadBatch(CrLink& link, std::vector<CrDevice> devices, CrRead read,
            absl::AnyInvocable<void()> on_progress);

  // The next result, if it is ready.
  std::optional<Result> Take();

  size_t size() const { return devices_.size(); }
  size_t finished() const { return finished_; }
  bool all_taken() const { return taken_ == size(); }

 private:
  void Fill();
  void Store(size_t index, CrReading reading);

  const std::vector<CrDevice> devices_;
  const size_t result_bytes_;
  std::deque<std::optional<CrReading>> buffer_;  // The devices begun and not taken.
  size_t taken_ = 0;
  size_t finished_ = 0;
  size_t ready_ = 0;  // How many at the front of the buffer have finished.
  Timeline& timeline_;
  Timer progress_;
  CrReader reader_;
};

}  // namespace ibfab
