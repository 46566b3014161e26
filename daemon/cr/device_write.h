#pragma once

#include <optional>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "daemon/cr/codec.h"
#include "daemon/cr/write.h"

namespace ibfab {

// One device's part of a write batch, with one MAD under way at a time.
//
// Each step ends by calling its `done`, never from inside the call that starts it. A step that
// fails leaves the cause in result(), and no other step follows it, except CheckAlive.
class DeviceWrite {
 public:
  using Done = absl::AnyInvocable<void()>;

  DeviceWrite(CrLink& link, const CrWrite& write, CrDevice device);
  DeviceWrite(const DeviceWrite&) = delete;
  DeviceWrite& operator=(const DeviceWrite&) = delete;

  // Finds out, by reading, which chip and which node are at the LID, and whether the write is meant
  // for them. A device that is `alone` in its batch and was named by LID need not say who it is.
  void Survey(bool alone, Done done);

  // Confirms that the LID is still that node's, checks the old values, writes, and verifies.
  void Write(Done done);

  // After a write: whether the same chip still answers. If not, the status is kStoppedAnswering.
  void CheckAlive(Done done);

  // Gives up for `why`, with no callback. Not while sent().
  void Drop(absl::Status why);

  // Whether a write has left for the device.
  bool sent() const { return sent_ || (writing_ && ticket_.on_the_wire()); }

  // What can be said of the device now, if nothing more will be heard.
  CrWriteResult Interrupted(const absl::Status& why) const;

  // After Survey: the same for every LID of one chip, and different for any other.
  Guid chip_key() const;

  const CrDevice& device() const { return device_; }
  const CrWriteResult& result() const { return result_; }

 private:
  using Step = void (DeviceWrite::*)(const absl::Status&);

  void Read(Dwords addresses, Step next);
  void ReadMore(Dwords addresses, Step next);
  void AskIdentity(absl::AnyInvocable<void(const absl::StatusOr<NodeIdentity>&)> next);
  void OnChip(const absl::Status& status);
  absl::Status CheckChip() const;
  absl::Status Adopt(const absl::StatusOr<NodeIdentity>& identity);
  void OnSameChip(const absl::Status& status);
  void ReadOldValues();
  void OnOldValues(const absl::Status& status);
  void SendNext();
  Dwords unwritten() const;
  void OnSent(const CrChunk& chunk, const Outcome& outcome);
  void OnReadBack(const absl::Status& status);
  void OnAlive(const absl::Status& status);
  absl::Status Compare(Dwords wanted, Reason reason) const;
  void End(absl::Status status);

  CrLink& link_;
  const CrWrite& write_;
  Terms terms_;
  CrDevice device_;
  std::optional<NodeIdentity> identity_;
  CrWriteResult result_;
  std::vector<uint32_t> read_;    // What the last Read gave.
  std::vector<uint32_t> merged_;  // Under a mask: the whole dwords to write.
  bool alone_ = false;
  bool writing_ = false;  // The ticket is that of a write.
  bool sent_ = false;
  bool verified_ = false;
  Done done_;
  Ticket ticket_;
};

}  // namespace ibfab
