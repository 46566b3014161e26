#include "daemon/cr/write_batch.h"

#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "daemon/cr/write_audit.h"

namespace ibfab {
namespace {

// No more than the port can serve at once, so that a write follows closely on its confirmation.
constexpr size_t kDevicesAtOnce = 128;
constexpr Duration kProgressDelay = 20ms;

absl::Status DeadlinePassed() { return Fail(kDeadlinePassed, "the call's deadline passed"); }

}  // namespace

WriteBatch::WriteBatch(CrLink& link, BusyChips& busy, std::vector<CrDevice> devices, CrWrite write,
                       std::unique_ptr<AuditTrail> trail)
    : link_(link),
      busy_(busy),
      write_(std::move(write)),
      trail_(std::move(trail)),
      proven_(write_.dry_run),
      pump_(link.timeline(), [this] { Pump(); }),
      settle_(link.timeline(),
              [this] { settling_->write.CheckAlive([this] { OnChecked(*settling_); }); }),
      deadline_(link.timeline(),
                [this] {
                  past_deadline_ = true;
                  Stop(DeadlinePassed());
                  Tell(Duration::zero());
                }),
      tell_(link.timeline(), [this] { progressed.Emit(); }),
      released_(busy.released.Connect([this] { pump_.Soon(); })) {
  for (CrDevice& device : devices) {
    Entry& entry = entries_.emplace_back(link, write_, std::move(device));
    if (entry.write.result().status.ok()) waiting_.push_back(&entry);
  }
  deadline_.At(write_.terms.deadline);
  pump_.Soon();
}

WriteBatch::~WriteBatch() {
  if (write_.dry_run || (phase_ != Phase::kCommit && phase_ != Phase::kWrite)) return;
  for (const Entry& entry : entries_) {
    if (entry.finished) continue;
    AuditOutcome(*trail_, write_, entry.write.device(),
                 entry.write.Interrupted(absl::AbortedError("the daemon was stopped")));
  }
}

void WriteBatch::Stop(const absl::Status& why) {
  if (phase_ >= Phase::kClose) return;
  waiting_.clear();
  for (Entry& entry : entries_) {
    if (entry.finished || entry.write.sent()) continue;
    if (entry.write.result().status.ok()) entry.write.Drop(NotSent(why));
    if (entry.active) Deactivate(entry);
    Finish(entry);
  }
  if (phase_ == Phase::kSurvey) phase_ = Phase::kWrite;
  pump_.Soon();
}

std::optional<CrWriteResult> WriteBatch::result(size_t index) const {
  const Entry& named = entries_[index];
  const Entry& entry = named.same_as != nullptr ? *named.same_as : named;
  if (!refusal_.ok() || (!past_deadline_ && (phase_ < Phase::kWrite || !entry.finished))) {
    return std::nullopt;
  }
  CrWriteResult result =
      entry.finished ? entry.write.result() : entry.write.Interrupted(DeadlinePassed());
  if (named.same_as != nullptr) result.same_as = entry.write.device().lid;
  result.node_guid = named.write.result().node_guid;
  return result;
}

void WriteBatch::Pump() {
  if (phase_ != Phase::kSurvey && phase_ != Phase::kWrite) return;
  const size_t room = phase_ == Phase::kSurvey || proven_ ? kDevicesAtOnce : 1;
  while (!waiting_.empty() && active_ < room && Begin(*waiting_.front())) waiting_.pop_front();
  if (!waiting_.empty() || active_ > 0) return;
  if (phase_ == Phase::kSurvey) {
    Plan();
  } else {
    Close();
  }
}

// False if another batch is writing the device.
bool WriteBatch::Begin(Entry& entry) {
  if (phase_ == Phase::kSurvey) {
    entry.write.Survey(/*alone=*/size() == 1, [this, &entry] {
      Deactivate(entry);
      Tell(kProgressDelay);
    });
  } else {
    if (!busy_.keys.insert(entry.write.chip_key()).second) return false;
    entry.write.Write([this, &entry] { OnWritten(entry); });
  }
  entry.active = true;
  ++active_;
  return true;
}

void WriteBatch::Plan() {
  if (const absl::Status mixed = CheckChipsAlike(); !mixed.ok()) return Refuse(mixed);
  absl::flat_hash_map<Guid, const Entry*> first_named;
  for (Entry& entry : entries_) {
    const DeviceWrite& write = entry.write;
    if (write.result().status.ok()) {
      const auto [first, is_first] = first_named.emplace(write.chip_key(), &entry);
      if (is_first) {
        waiting_.push_back(&entry);
        if (!write_.dry_run) AuditIntent(*trail_, write_, write.device(), *write.result().chip);
        continue;
      }
      entry.same_as = first->second;
    }
    Finish(entry);
  }
  if (write_.dry_run || waiting_.empty()) {
    phase_ = Phase::kWrite;
    return pump_.Soon();
  }
  phase_ = Phase::kCommit;
  trail_->Commit([this](const absl::Status& status) {
    if (!status.ok()) return Refuse(status);
    phase_ = Phase::kWrite;
    Pump();
  });
}

absl::Status WriteBatch::CheckChipsAlike() const {
  std::map<HardwareId, int> counts;
  for (const Entry& entry : entries_) {
    if (entry.write.result().status.ok()) ++counts[entry.write.result().chip->id];
  }
  if (counts.size() <= 1) return absl::OkStatus();
  const std::string kinds = absl::StrJoin(counts, ", ", [](std::string* out, const auto& kind) {
    absl::StrAppend(out, kind.second, " of ", ToString(kind.first));
  });
  return Fail(kMixedChips, absl::StrCat("an address means different things on different chips, and "
                                        "the targets are ",
                                        kinds, "; pick one kind (--chip)"));
}

void WriteBatch::Refuse(const absl::Status& why) {
  refusal_ = why;
  waiting_.clear();
  std::vector<std::string> targets;
  targets.reserve(size());
  for (const Entry& entry : entries_) targets.push_back(entry.write.device().label);
  AuditRefusal(*trail_, write_, targets, why);
  Close();
}

void WriteBatch::OnWritten(Entry& entry) {
  if (!proven_ && entry.write.sent() && !waiting_.empty()) {
    settling_ = &entry;
    return settle_.After(kSettleTime);
  }
  Deactivate(entry);
  Finish(entry);
}

void WriteBatch::OnChecked(Entry& entry) {
  Deactivate(entry);
  Finish(entry);
  const CrWriteResult& result = entry.write.result();
  // A device that may not have got the write proves nothing, so the next goes alone as well.
  proven_ = result.outcome == WriteOutcome::kDone;
  if (Is(result.status, kStoppedAnswering)) {
    Stop(absl::AbortedError(absl::StrCat("LID ", ToString(entry.write.device().lid),
                                         " got the write first and stopped answering")));
  }
}

void WriteBatch::Deactivate(Entry& entry) {
  entry.active = false;
  --active_;
  pump_.Soon();
  if (phase_ == Phase::kSurvey) return;
  busy_.keys.erase(entry.write.chip_key());
  busy_.released.Emit();
}

void WriteBatch::Finish(Entry& entry) {
  entry.finished = true;
  ++finished_;
  if (!write_.dry_run && entry.same_as == nullptr) {
    AuditOutcome(*trail_, write_, entry.write.device(), entry.write.result());
  }
  Tell(kProgressDelay);
}

void WriteBatch::Close() {
  phase_ = Phase::kClose;
  const auto closed = [this](const absl::Status& status) {
    audit_problem_ = status;
    phase_ = Phase::kDone;
    Tell(Duration::zero());
  };
  if (write_.dry_run && refusal_.ok()) return closed(absl::OkStatus());
  trail_->Commit(closed);
}

void WriteBatch::Tell(Duration delay) { tell_.NoLaterThan(link_.timeline().now() + delay); }

}  // namespace ibfab
