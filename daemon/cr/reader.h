#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "daemon/cr/chips.h"
#include "daemon/cr/codec.h"
#include "daemon/cr/link.h"

namespace ibfab {

// What to read on each device.
struct CrRead {
  Carrier carrier{};
  std::vector<uint32_t> addresses;  // From ListAddresses.
  bool firmware = false;            // Also ask each device that answers for its firmware.
  Terms terms;
};

// What one device gave: all its values, or none.
struct CrReading {
  absl::Status status;
  std::vector<uint32_t> values;
  std::vector<uint32_t> skipped;  // The places of semaphores in `values`, which hold 0. Ascending.
  std::unique_ptr<absl::StatusOr<Firmware>> firmware;  // Null unless the device was asked.
};

// Reads the same addresses on many devices at once, which finish in any order.
//
// A device gets one MAD until it has answered, and none after its first failure, so a silent one
// costs one sequence of retries. No known semaphore is ever read: if an address could be one, each
// device is first asked for its chip. A read of nothing but its semaphore fails with kSemaphore.
//
// Use on the fabric's loop only. Destroying it cancels it.
class CrReader {
 public:
  // Never runs inside Start(), which it may call. It must not destroy the reader.
  using Done = absl::AnyInvocable<void(size_t tag, CrReading reading)>;

  CrReader(CrLink& link, CrRead read, Done done);
  CrReader(const CrReader&) = delete;
  CrReader& operator=(const CrReader&) = delete;

  // Whether Start() may be called. Unless `done` runs, this stays false.
  bool has_room() const { return devices_.size() < room_; }

  // `device` has no `problem`, and lives until it is done.
  void Start(size_t tag, const CrDevice& device);

 private:
  enum class Stage : uint8_t { kChip, kValues, kFirmware };

  struct Pending {
    Ticket ticket;
    CrChunk chunk;
    size_t first = 0;
  };

  struct Device {
    size_t tag;
    const CrDevice* target;
    Stage stage;
    CrReading reading;
    size_t next = 0;  // The first address that has not been asked for.
    std::list<Pending> pending;
  };
  using Devices = std::list<Device>;

  void Advance(Devices::iterator device);
  bool SendValues(Devices::iterator device);
  void Send(Devices::iterator device, const Mad& mad, const CrChunk& chunk, size_t first);
  void OnOutcome(Devices::iterator device, std::list<Pending>::iterator pending,
                 const Outcome& outcome);
  absl::Status OnChip(Device& device, const CrChunk& chunk, const Mad& reply) const;

  CrLink& link_;
  const CrRead read_;
  Done done_;
  std::vector<uint32_t>
      suspects_;  // The places in the addresses that some chip has a semaphore at.
  size_t per_device_;
  size_t room_;
  Devices devices_;
};

}  // namespace ibfab
