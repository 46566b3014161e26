#include "daemon/cr/read_batch.h"

#include <utility>

namespace ibfab {
namespace {

// Results are handed over in lots, as each message to a client costs as much as several MADs.
constexpr size_t kLotBytes = 48 << 10;
constexpr Duration kLotDelay = 20ms;

}  // namespace

ReadBatch::ReadBatch(CrLink& link, std::vector<CrDevice> devices, CrRead read,
                     absl::AnyInvocable<void()> on_progress)
    : devices_(std::move(devices)),
      result_bytes_(sizeof(CrReading) + read.addresses.size() * sizeof(uint32_t)),
      timeline_(link.timeline()),
      progress_(timeline_, std::move(on_progress)),
      reader_(link, std::move(read), [this](size_t index, CrReading reading) {
        Store(index, std::move(reading));
        Fill();
      }) {
  Fill();
}

std::optional<ReadBatch::Result> ReadBatch::Take() {
  if (ready_ == 0) return std::nullopt;
  Result result{devices_[taken_++], *std::move(buffer_.front())};
  buffer_.pop_front();
  --ready_;
  Fill();
  return result;
}

void ReadBatch::Fill() {
  while (taken_ + buffer_.size() < size() && reader_.has_room() &&
         buffer_.size() * result_bytes_ < kBufferBytes) {
    const size_t index = taken_ + buffer_.size();
    buffer_.emplace_back();
    if (devices_[index].problem.ok()) {
      reader_.Start(index, devices_[index]);
    } else {
      Store(index, {.status = devices_[index].problem});
    }
  }
}

void ReadBatch::Store(size_t index, CrReading reading) {
  buffer_[index - taken_] = std::move(reading);
  ++finished_;
  while (ready_ < buffer_.size() && buffer_[ready_]) ++ready_;
  const bool urgent = finished_ == size() || ready_ * result_bytes_ >= kLotBytes;
  progress_.NoLaterThan(timeline_.now() + (urgent ? Duration::zero() : kLotDelay));
}

}  // namespace ibfab
