#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "daemon/audit/audit_trail.h"
#include "daemon/cr/device_write.h"
#include "daemon/loop/signal.h"

namespace ibfab {

// The chips that some batch is writing now, so that two batches never interleave on one.
struct BusyChips {
  absl::flat_hash_set<Guid> keys;
  Signal<> released;
};

// Writes a list of devices under the safety rules, in four phases:
//
//   survey  Reads alone find each device's chip and GUID. Mixed chips refuse the batch.
//   commit  What each device will get is flushed to the audit log, or the batch is refused.
//   write   One device at a time, until one has taken the whole write and still answers. Then the
//           rest together. If one of those first devices falls silent, the rest are left alone.
//   close   The outcomes are flushed to the audit log.
//
// Use on the fabric's loop only. CrWriter keeps it alive when its caller goes away.
class WriteBatch {
 public:
  // How long the first device has to show any harm before it is read again.
  static constexpr Duration kSettleTime = 50ms;

  WriteBatch(CrLink& link, BusyChips& busy, std::vector<CrDevice> devices, CrWrite write,
             std::unique_ptr<AuditTrail> trail);
  // If the batch is unfinished, as at shutdown, this notes in the audit log what is known.
  ~WriteBatch();

  // Begins no more devices. Those that a write has left for are finished: half of a sequence of
  // writes may be worse than all of it.
  void Stop(const absl::Status& why);

  // From a timer, when there is more to see below.
  Signal<> progressed;

  size_t size() const { return entries_.size(); }
  size_t finished() const { return finished_; }
  const CrDevice& device(size_t index) const { return entries_[index].write.device(); }

  // Null while the device is unfinished, except past the deadline; and in a refused batch.
  std::optional<CrWriteResult> result(size_t index) const;

  bool done() const { return phase_ == Phase::kDone; }
  bool past_deadline() const { return past_deadline_; }
  const absl::Status& refusal() const { return refusal_; }              // Nothing was written.
  const absl::Status& audit_problem() const { return audit_problem_; }  // With the outcomes.

 private:
  enum class Phase : uint8_t { kSurvey, kCommit, kWrite, kClose, kDone };

  struct Entry {
    Entry(CrLink& link, const CrWrite& write, CrDevice device)
        : write(link, write, std::move(device)) {}

    DeviceWrite write;
    const Entry* same_as = nullptr;
    bool active = false;
    bool finished = false;
  };

  void Pump();
  void Plan();
  absl::Status CheckChipsAlike() const;
  void Refuse(const absl::Status& why);
  bool Begin(Entry& entry);
  void OnWritten(Entry& entry);
  void OnChecked(Entry& entry);
  void Deactivate(Entry& entry);
  void Finish(Entry& entry);
  void Close();
  void Tell(Duration delay);

  CrLink& link_;
  BusyChips& busy_;
  const CrWrite write_;
  const std::unique_ptr<AuditTrail> trail_;
  std::deque<Entry> entries_;
  std::deque<Entry*> waiting_;  // For their turn in this phase.
  Phase phase_ = Phase::kSurvey;
  size_t active_ = 0;
  size_t finished_ = 0;
  bool proven_ = false;  // A device has survived the write.
  bool past_deadline_ = false;
  Entry* settling_ = nullptr;
  absl::Status refusal_;
  absl::Status audit_problem_;
  Timer pump_;
  Timer settle_;
  Timer deadline_;
  Timer tell_;
  Connection released_;
};

}  // namespace ibfab
