#include "daemon/cr/device_write.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace ibfab {
namespace {

constexpr Dwords kChipRegister(&kChipAddress, 1);

absl::Status Unconfirmed(const absl::Status& cause) {
  return Fail(kUnconfirmed,
              absl::StrCat("cannot confirm which device has this LID, as its NodeInfo "
                           "cannot be read (it may need an M_Key): ",
                           cause.message()));
}

absl::Status WrongDevice(Lid lid, Guid found, absl::string_view wanted) {
  return Fail(kWrongDevice, absl::StrCat("LID ", ToString(lid), " belongs to node ",
                                         ToString(found), ", not to ", wanted));
}

absl::Status Unknown(absl::string_view cause) {
  return Fail(kOutcomeUnknown,
              absl::StrCat("outcome unknown: the device may or may not have done it: ", cause));
}

absl::Status NotReadBack(const absl::Status& cause) {
  return Fail(kVerifyFailed, absl::StrCat("written, but not read back: ", cause.message()));
}

}  // namespace

DeviceWrite::DeviceWrite(CrLink& link, const CrWrite& write, CrDevice device)
    : link_(link), write_(write), terms_(write.terms), device_(std::move(device)) {
  // The batch minds the deadline. A write that has left is always waited for.
  terms_.deadline = kNever;
  result_.status = device_.problem;
}

void DeviceWrite::Survey(bool alone, Done done) {
  alone_ = alone;
  done_ = std::move(done);
  Read(kChipRegister, &DeviceWrite::OnChip);
}

void DeviceWrite::OnChip(const absl::Status& status) {
  if (!status.ok()) return End(status);
  result_.chip = Chip::FromRegister(read_[0]);
  if (absl::Status unfit = CheckChip(); !unfit.ok()) return End(std::move(unfit));
  AskIdentity([this](const absl::StatusOr<NodeIdentity>& identity) { End(Adopt(identity)); });
}

absl::Status DeviceWrite::CheckChip() const {
  const Chip& chip = *result_.chip;
  if (write_.chip && chip.id != *write_.chip) {
    return Fail(kOtherChip, absl::StrCat("left alone: it is a ", ToString(chip.id), ", not a ",
                                         ToString(*write_.chip)));
  }
  if (!write_.reads_first() && !write_.verify) return absl::OkStatus();
  for (const uint32_t address : write_.addresses) {
    if (!chip.HasSemaphoreAt(address)) continue;
    return Fail(kSemaphore,
                absl::StrFormat("%#x is a semaphore of %s, which the read for a mask, an "
                                "expected value or verification would take",
                                address, ToString(chip.id)));
  }
  return absl::OkStatus();
}

absl::Status DeviceWrite::Adopt(const absl::StatusOr<NodeIdentity>& identity) {
  const auto& expected = write_.expected_guids;
  if (!identity.ok()) {
    // Among several, a LID of an unknown device could be a second LID of another target.
    const bool harmless = alone_ && device_.by_lid && expected.empty();
    return harmless ? absl::OkStatus() : Unconfirmed(identity.status());
  }
  if (identity->node != device_.node_guid) {
    if (!device_.by_lid) {
      return WrongDevice(device_.lid, identity->node, ToString(device_.node_guid));
    }
    device_.name.clear();  // The directory's was another node's.
  }
  identity_ = *identity;
  device_.node_guid = result_.node_guid = identity->node;
  device_.gid.guid = identity->port;
  if (!expected.empty() && !expected.contains(identity->node) &&
      !expected.contains(identity->port)) {
    return WrongDevice(device_.lid, identity->node, "one that was expected");
  }
  return absl::OkStatus();
}

Guid DeviceWrite::chip_key() const {
  if (!identity_) return Guid{Raw(device_.lid)};
  // Each port of a recent adapter is a node of its own, and only the system GUID shows that they
  // are one chip. The chips of a modular switch share theirs, too, but are not.
  const bool by_system = result_.chip->is_adapter() && identity_->system != Guid{};
  return by_system ? identity_->system : identity_->node;
}

void DeviceWrite::Write(Done done) {
  done_ = std::move(done);
  if (!identity_) return Read(kChipRegister, &DeviceWrite::OnSameChip);
  AskIdentity([this](const absl::StatusOr<NodeIdentity>& identity) {
    if (!identity.ok()) return End(Unconfirmed(identity.status()));
    if (identity->node != identity_->node) {
      return End(WrongDevice(device_.lid, identity->node, ToString(identity_->node)));
    }
    ReadOldValues();
  });
}

// For want of a GUID, this is all that can be confirmed.
void DeviceWrite::OnSameChip(const absl::Status& status) {
  if (!status.ok()) return End(status);
  if (Chip::FromRegister(read_[0]) == result_.chip) return ReadOldValues();
  End(Fail(kWrongDevice, "the LID has just passed to another kind of chip"));
}

void DeviceWrite::ReadOldValues() {
  if (!write_.reads_first()) return SendNext();
  Read(write_.addresses, &DeviceWrite::OnOldValues);
}

void DeviceWrite::OnOldValues(const absl::Status& status) {
  if (!status.ok()) return End(status);
  result_.old_values = read_;
  if (absl::Status other = Compare(write_.expected_values, kUnexpectedValue); !other.ok()) {
    return End(std::move(other));
  }
  // Whether a device heeds a record's mask is not known, so the other bits carry their old values.
  for (size_t i = 0; write_.mask && i < read_.size(); ++i) {
    merged_.push_back((read_[i] & ~*write_.mask) | write_.values[i]);
  }
  SendNext();
}

void DeviceWrite::SendNext() {
  if (write_.dry_run) {
    result_.outcome = WriteOutcome::kPlanned;
    return End(absl::OkStatus());
  }
  const CrChunk chunk(write_.carrier, Dwords(write_.addresses).subspan(result_.dwords_written),
                      write_.mask);
  // Quick retries would not do: a slow first attempt could land after the next write.
  const Retry retry = write_.repeatable ? Retry::kPatient : Retry::kNever;
  writing_ = true;
  ticket_ = link_.Send(
      device_, write_.take_semaphore ? chunk.ReadRequest() : chunk.WriteRequest(unwritten()), retry,
      terms_, [this, chunk](Outcome& outcome) { OnSent(chunk, outcome); });
}

Dwords DeviceWrite::unwritten() const {
  return Dwords(write_.mask ? merged_ : write_.values).subspan(result_.dwords_written);
}

void DeviceWrite::OnSent(const CrChunk& chunk, const Outcome& outcome) {
  writing_ = false;
  if (outcome.attempts == 0) return End(NotSent(outcome.status));
  sent_ = true;
  absl::Status status = outcome.status;
  uint32_t semaphore = 0;
  if (status.ok()) {
    status = write_.take_semaphore ? chunk.ParseRead(outcome.reply, {&semaphore, 1})
                                   : chunk.CheckWrite(outcome.reply, unwritten());
  }
  if (!status.ok()) {
    // A refusal of a later attempt says nothing about the earlier ones.
    if (outcome.attempts > 1 || !(Is(status, kMadStatus) || Is(status, kCrLocked))) {
      result_.outcome = WriteOutcome::kUnknown;
      return End(Unknown(status.message()));
    }
    if (result_.dwords_written == 0) result_.outcome = WriteOutcome::kRejected;
    return End(std::move(status));
  }
  if (write_.take_semaphore) {
    result_.old_values = {semaphore};
  } else {
    result_.dwords_written += chunk.size();
  }
  if (result_.dwords_written < write_.values.size()) {
    result_.outcome = WriteOutcome::kPartial;
    return SendNext();
  }
  result_.outcome = WriteOutcome::kDone;
  if (write_.verify) return Read(write_.addresses, &DeviceWrite::OnReadBack);
  End(absl::OkStatus());
}

void DeviceWrite::OnReadBack(const absl::Status& status) {
  verified_ = true;
  End(status.ok() ? Compare(write_.values, kVerifyFailed) : NotReadBack(status));
}

absl::Status DeviceWrite::Compare(Dwords wanted, Reason reason) const {
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (((read_[i] ^ wanted[i]) & write_.mask.value_or(0xffffffff)) == 0) continue;
    return Fail(reason, absl::StrFormat("%#x holds 0x%08x, not 0x%08x%s", write_.addresses[i],
                                        read_[i], wanted[i], write_.mask ? " under the mask" : ""));
  }
  return absl::OkStatus();
}

void DeviceWrite::CheckAlive(Done done) {
  done_ = std::move(done);
  Read(kChipRegister, &DeviceWrite::OnAlive);
}

void DeviceWrite::OnAlive(const absl::Status& status) {
  if (status.ok() && Chip::FromRegister(read_[0]) == result_.chip) return End(result_.status);
  End(Fail(kStoppedAnswering, absl::StrCat("since the write it no longer tells its hardware id: ",
                                           status.ok() ? "it gives another" : status.message())));
}

void DeviceWrite::Drop(absl::Status why) {
  ticket_ = Ticket();
  writing_ = false;
  done_ = nullptr;
  result_.status = std::move(why);
}

CrWriteResult DeviceWrite::Interrupted(const absl::Status& why) const {
  CrWriteResult result = result_;
  if (writing_ && sent()) {
    result.outcome = WriteOutcome::kUnknown;
    result.status = Unknown(why.message());
  } else if (!sent()) {
    if (result.status.ok()) result.status = NotSent(why);
  } else if (write_.verify && !verified_ && result.status.ok()) {
    result.status = NotReadBack(why);
  }
  return result;
}

void DeviceWrite::Read(Dwords addresses, Step next) {
  read_.clear();
  ReadMore(addresses, next);
}

void DeviceWrite::ReadMore(Dwords addresses, Step next) {
  const CrChunk chunk(write_.carrier, addresses);
  const Dwords rest = addresses.subspan(chunk.size());
  ticket_ = link_.Send(device_, chunk.ReadRequest(), Retry::kQuick, terms_,
                       [this, chunk, rest, next](Outcome& outcome) {
                         read_.resize(read_.size() + chunk.size());
                         absl::Status status = CheckAnswered(outcome);
                         if (status.ok())
                           status = chunk.ParseRead(outcome.reply,
                                                    absl::MakeSpan(read_).last(chunk.size()));
                         if (status.ok() && !rest.empty()) return ReadMore(rest, next);
                         (this->*next)(status);
                       });
}

void DeviceWrite::AskIdentity(absl::AnyInvocable<void(const absl::StatusOr<NodeIdentity>&)> next) {
  ticket_ =
      link_.Send(device_, NodeIdentity::Request(), Retry::kQuick, terms_,
                 [next = std::move(next)](Outcome& outcome) mutable {
                   next(outcome.status.ok() ? NodeIdentity::Parse(outcome.reply) : outcome.status);
                 });
}

void DeviceWrite::End(absl::Status status) {
  result_.status = std::move(status);
  std::exchange(done_, nullptr)();
}

}  // namespace ibfab
