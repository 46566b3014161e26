#include "daemon/mad/local_port.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace ibfab {

absl::string_view ToString(PortState state) {
  switch (state) {
    case PortState::kGone:
      return "gone";
    case PortState::kInit:
      return "initializing";
    case PortState::kArmed:
      return "armed";
    case PortState::kActive:
      return "active";
    default:
      return "down";
  }
}

std::string LocalPort::name() const { return absl::StrCat(device, ":", number); }

uint16_t LocalPort::DefaultPkeyIndex() const {
  for (const uint16_t wanted : {0xffff, 0x7fff}) {
    const auto found = std::find(pkeys.begin(), pkeys.end(), wanted);
    if (found != pkeys.end()) return found - pkeys.begin();
  }
  return 0;
}

Address LocalPort::AddressOf(Lid target, std::optional<Gid> target_gid) const {
  Address address{.lid = target, .pkey_index = DefaultPkeyIndex()};
  if (needs_grh && target_gid) address.grh = Grh{.gid = *target_gid};
  return address;
}

Address LocalPort::SaAddress() const {
  constexpr Guid kWellKnownSaGuid{0x0200000000000002};
  Address address = AddressOf(sm_lid, Gid{gid.prefix, kWellKnownSaGuid});
  address.sl = sm_sl;
  return address;
}

}  // namespace ibfab
