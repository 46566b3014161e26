#include "daemon/records/raw_get.h"

#include <algorithm>

#include "absl/strings/str_format.h"

namespace ibfab {
namespace {

constexpr Field kKey = BytesAt(24, 8);
constexpr uint32_t kConnectionManagement = 0x07;
constexpr uint32_t kCongestionControl = 0x21;
constexpr uint32_t kLastClass = 0x4f;
constexpr size_t kSmpDataSize = 64;

bool IsVendorRange1(uint32_t mgmt_class) { return mgmt_class >= 0x09 && mgmt_class <= 0x0f; }

// Classes whose attributes the InfiniBand architecture defines.
bool IsStandard(uint32_t mgmt_class) {
  return mgmt_class <= 0x08 || (mgmt_class >= 0x10 && mgmt_class <= 0x12) ||
         mgmt_class == kCongestionControl;
}

// What the attribute would reach, or null if it is harmless as far as we know. Which classes a
// firmware accepts these on is not published, so they are refused wherever they have no other
// meaning.
const char* DangerOf(uint32_t mgmt_class, uint32_t attribute) {
  switch (attribute) {
    case 0x0050:
    case 0xff50:
      return "reaches CR-space; use the CR-space service, which knows what is safe to read";
    case 0x0051:
    case 0xff52:
      return "reaches device registers";
    case 0xff53:
      return "takes a lock in the device";
    case 0x0012:  // Also SwitchInfo, PortCounters and others.
      return IsStandard(mgmt_class) ? nullptr : "resets the device";
    default:
      return nullptr;
  }
}

template <typename Span>
Span DataOf(MgmtClass mgmt_class, Span mad) {
  const auto number = static_cast<uint32_t>(mgmt_class);
  if (const size_t offset = RmppDataOffset(mgmt_class)) return mad.subspan(offset);
  if (IsSmp(mgmt_class)) return mad.subspan(64, kSmpDataSize);
  if (number == kConnectionManagement) return mad.subspan(kMadHeaderSize);
  return mad.subspan(IsVendorRange1(number) ? kKey.end_byte() : 64);
}

}  // namespace

absl::StatusOr<Mad> MakeRawGet(const v1::GetMadsRequest& request) {
  const uint32_t number = request.mgmt_class();
  if (number == 0 || number > kLastClass) {
    return absl::InvalidArgumentError("the class must be from 0x01 to 0x4f");
  }
  if (request.attribute() > Mad::kAttribute.ones() ||
      request.class_version() > Mad::kClassVersion.ones() || request.oui() > Mad::kOui.ones()) {
    return absl::InvalidArgumentError("an attribute has 16 bits, a class version 8 and an OUI 24");
  }
  if (const char* danger = DangerOf(number, request.attribute())) {
    return Fail(kUnsafeAttribute, absl::StrFormat("attribute 0x%04x of class 0x%02x %s",
                                                  request.attribute(), number, danger));
  }
  const auto mgmt_class = MgmtClass(number);
  if (HasOui(mgmt_class) != (request.oui() != 0)) {
    return absl::InvalidArgumentError("classes 0x30 to 0x4f need an OUI, and the others take none");
  }
  if (request.key() != 0 && (RmppDataOffset(mgmt_class) != 0 || number == kConnectionManagement)) {
    return absl::InvalidArgumentError(
        absl::StrFormat("class 0x%02x has no key at byte 24", number));
  }

  const bool second_version = mgmt_class == MgmtClass::kSa || number == kConnectionManagement ||
                              number == kCongestionControl;
  const uint32_t usual_version = second_version ? 2 : 1;
  Mad mad = Mad::Request(mgmt_class,
                         request.has_class_version() ? request.class_version() : usual_version,
                         Method::kGet, request.attribute(), request.modifier());
  mad.Set(kKey, request.key());
  if (HasOui(mgmt_class)) mad.Set(Mad::kOui, request.oui());
  const MutableBytes data = DataOf(mgmt_class, MutableBytes(mad.bytes));
  if (request.data().size() > data.size()) {
    return absl::InvalidArgumentError(
        absl::StrFormat("class 0x%02x has room for %d bytes of data", number, data.size()));
  }
  std::ranges::copy(request.data(), data.begin());
  return mad;
}

absl::StatusOr<Bytes> RawGetData(const Outcome& outcome) {
  if (!outcome.status.ok()) return outcome.status;
  if (absl::Status status = CheckMadStatus(outcome.reply.status()); !status.ok()) return status;
  if (outcome.payload) return Bytes(*outcome.payload);
  return DataOf(outcome.reply.mgmt_class(), Bytes(outcome.reply.bytes));
}

}  // namespace ibfab
