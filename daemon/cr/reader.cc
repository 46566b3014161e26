#include "daemon/cr/reader.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"

namespace ibfab {

CrReader::CrReader(CrLink& link, CrRead read, Done done)
    : link_(link), read_(std::move(read)), done_(std::move(done)) {
  const Dwords addresses = read_.addresses;
  for (size_t i = 0; i < addresses.size(); ++i) {
    if (MayBeSemaphore(addresses[i])) suspects_.push_back(i);
  }
  // A reply's place in the port's window goes straight to the next request.
  const bool one_mad = CrChunk(read_.carrier, addresses).size() == addresses.size();
  per_device_ = one_mad ? 1 : link.limits().per_device;
  room_ = link.limits().gmps;
}

void CrReader::Start(size_t tag, const CrDevice& device) {
  const Stage stage = suspects_.empty() ? Stage::kValues : Stage::kChip;
  Advance(devices_.insert(devices_.end(), {.tag = tag, .target = &device, .stage = stage}));
}

void CrReader::Advance(Devices::iterator device) {
  CrReading& reading = device->reading;
  if (device->stage == Stage::kChip && reading.status.ok()) {
    const CrChunk chunk(read_.carrier, {&kChipAddress, 1});
    return Send(device, chunk.ReadRequest(), chunk, 0);
  }
  if (device->stage == Stage::kValues) {
    if (reading.status.ok() && SendValues(device)) return;
    if (read_.firmware && (reading.status.ok() || Is(reading.status, kCrLocked))) {
      device->stage = Stage::kFirmware;
      return Send(device, Firmware::Request(), {}, 0);
    }
  }
  const size_t tag = device->tag;
  CrReading result = std::move(reading);
  devices_.erase(device);
  done_(tag, std::move(result));
}

// False once nothing is left to ask for or to wait for.
bool CrReader::SendValues(Devices::iterator device) {
  const Dwords addresses = read_.addresses;
  const std::vector<uint32_t>& skipped = device->reading.skipped;
  const size_t window = device->reading.values.empty() ? 1 : per_device_;
  while (device->next < addresses.size() && device->pending.size() < window) {
    const auto skip = std::ranges::lower_bound(skipped, device->next);
    const size_t end = skip == skipped.end() ? addresses.size() : *skip;
    if (device->next == end) {
      ++device->next;
      continue;
    }
    const CrChunk chunk(read_.carrier, addresses.subspan(device->next, end - device->next));
    Send(device, chunk.ReadRequest(), chunk, device->next);
    device->next += chunk.size();
  }
  return !device->pending.empty();
}

void CrReader::Send(Devices::iterator device, const Mad& mad, const CrChunk& chunk, size_t first) {
  const auto pending =
      device->pending.insert(device->pending.end(), {.chunk = chunk, .first = first});
  pending->ticket = link_.Send(
      *device->target, mad, Retry::kQuick, read_.terms,
      [this, device, pending](Outcome& outcome) { OnOutcome(device, pending, outcome); });
}

void CrReader::OnOutcome(Devices::iterator device, std::list<Pending>::iterator pending,
                         const Outcome& outcome) {
  CrReading& reading = device->reading;
  absl::Status status = CheckAnswered(outcome);
  if (device->stage == Stage::kFirmware) {
    reading.firmware = std::make_unique<absl::StatusOr<Firmware>>(
        status.ok() ? Firmware::Parse(outcome.reply) : status);
    return Advance(device);
  }
  if (status.ok() && device->stage == Stage::kChip) {
    status = OnChip(*device, pending->chunk, outcome.reply);
  } else if (status.ok()) {
    reading.values.resize(read_.addresses.size());
    status = pending->chunk.ParseRead(outcome.reply,
                                      absl::MakeSpan(reading.values).subspan(pending->first));
  }
  device->pending.erase(pending);
  if (!status.ok()) {
    reading = {.status = std::move(status)};
    device->pending.clear();
  }
  Advance(device);
}

absl::Status CrReader::OnChip(Device& device, const CrChunk& chunk, const Mad& reply) const {
  uint32_t value = 0;
  if (absl::Status status = chunk.ParseRead(reply, {&value, 1}); !status.ok()) return status;
  const Chip chip = Chip::FromRegister(value);
  for (const uint32_t place : suspects_) {
    if (chip.HasSemaphoreAt(read_.addresses[place])) device.reading.skipped.push_back(place);
  }
  if (device.reading.skipped.size() == read_.addresses.size()) {
    return Fail(kSemaphore,
                absl::StrFormat(
                    "%#x %s a semaphore of %s: reading takes it, so it counts as a write",
                    read_.addresses[0], chip.name().empty() ? "may be" : "is", ToString(chip.id)));
  }
  device.stage = Stage::kValues;
  return absl::OkStatus();
}

}  // namespace ibfab
