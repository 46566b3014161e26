#include "daemon/events/notice.h"

#include "absl/strings/str_format.h"
#include "daemon/sa/client.h"

namespace ibfab {
namespace {

constexpr uint16_t kNoticeAttribute = 0x02;
constexpr Field kIsGeneric = BitsAt(0, 0, 1);
constexpr Field kTrap = BytesAt(4, 2);
constexpr Field kIssuerLid = BytesAt(6, 2);
constexpr Field kSubject = BytesAt(16, 16);
constexpr Field kIssuerGid = BytesAt(64, 16);

// Traps 129 to 131.
constexpr Field kPortNumber = BytesAt(14, 1);

// Trap 144.
constexpr Field kHasChangeFlags = BitsAt(15, 7, 1);
constexpr Field kCapabilityMask = BytesAt(16, 4);
constexpr Field kChangeFlags = BytesAt(20, 2);
constexpr uint64_t kDescriptionFlag = 1;

std::string Describe(Bytes notice) {
  const auto on_port = [&](const char* what) {
    return absl::StrFormat("%s on port %d", what, kPortNumber.Get(notice));
  };
  switch (kTrap.Get(notice)) {
    case 68:
      return "paths are no longer valid";
    case 69:
      return "paths have been recomputed";
    case 129:
      return on_port("too many link integrity errors");
    case 130:
      return on_port("too many buffer overruns");
    case 131:
      return on_port("the flow control watchdog expired");
    case 144:
      return absl::StrFormat("capability mask 0x%08x", kCapabilityMask.Get(notice));
    case 145:
      return "the system image GUID changed";
    case 256:
      return "M_Key violation";
    case 257:
      return "P_Key violation";
    case 258:
      return "Q_Key violation";
    case 259:
      return "P_Key violation at a switch port";
    default:
      return "";
  }
}

}  // namespace

std::optional<Notice> ParseReport(const Mad& report) {
  const Bytes bytes = Bytes(report.bytes).subspan(kSaDataOffset);
  if (report.attribute() != kNoticeAttribute || kIsGeneric.Get(bytes) == 0) return std::nullopt;
  Notice notice{.trap = Trap(kTrap.Get(bytes)),
                .issuer_lid = Lid(kIssuerLid.Get(bytes)),
                .issuer_gid = GetGid(kIssuerGid, bytes),
                .subject = GetGid(kSubject, bytes),
                .detail = Describe(bytes)};
  if (notice.trap == Trap::kLocalChange) {
    const uint64_t flags = kHasChangeFlags.Get(bytes) != 0 ? kChangeFlags.Get(bytes) : 0;
    notice.description_changed = (flags & kDescriptionFlag) != 0;
    notice.capabilities_changed = flags != kDescriptionFlag;
  }
  return notice;
}

}  // namespace ibfab
