#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "daemon/cr/reader.h"

namespace ibfab {

inline constexpr size_t kMaxWatchDwords = 4096;          // For each device.
inline constexpr size_t kMaxBatchWatchDwords = 1 << 21;  // For all together.
inline constexpr Duration kShortestWatchInterval = 10ms;

// Samples the same addresses on many devices, and hands out first each device's sample, in the
// list's order, and from then on the samples that differ from the device's last.
//
// Each device keeps its own pace, so a silent one delays no other's changes. A device whose last
// change has not been taken is not sampled: nothing piles up, and nothing sampled is lost.
//
// Use on the fabric's loop only. Destroying it cancels it.
class CrWatch {
 public:
  // Valid until the next call.
  struct Sample {
    const CrDevice& device;
    const CrReading& reading;
  };

  // `on_news` runs from a timer, when there may be something to take. It may destroy the watch.
  CrWatch(CrLink& link, std::vector<CrDevice> devices, CrRead read, Duration interval,
          absl::AnyInvocable<void()> on_news);

  // What the targets stand for now. A device that is new or has moved counts as a change, and one
  // that has gone gives a last sample with kUnknownTarget.
  void Retarget(std::vector<CrDevice> devices);

  std::optional<Sample> TakeFirst();
  bool synced() const { return first_taken_ == entries_.size(); }  // TakeFirst has given all.
  std::optional<Sample> TakeChange();

  // Not OK once the watch has turned out to be of a semaphore. It is then over.
  const absl::Status& refusal() const { return refusal_; }

 private:
  struct Entry {
    CrDevice device;
    std::optional<CrReading> last;
    bool untaken = false;
    bool sampling = false;
    bool gone = false;
  };

  void Restart();
  void Tick();
  void Fill();
  void Store(size_t index, CrReading reading);
  Sample Take(size_t index);

  CrLink& link_;
  const CrRead read_;
  const Duration interval_;
  std::vector<Entry> entries_;
  size_t first_taken_ = 0;
  std::deque<size_t> due_;
  std::deque<size_t> changed_;
  absl::Status refusal_;
  Instant next_tick_;
  Timer tick_;
  Timer news_;
  std::optional<CrReader> reader_;
};

}  // namespace ibfab
