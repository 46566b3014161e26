#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "daemon/mad/mad.h"

namespace ibfab {

// Any other number may be cast to this.
enum class Trap : uint16_t {
  kPortUp = 64,
  kPortDown = 65,
  kGroupCreated = 66,
  kGroupDeleted = 67,
  kUnpath = 68,
  kRepath = 69,
  kLinkState = 128,
  kLocalChange = 144,
};

// A generic trap, as the SA passes it on.
struct Notice {
  Trap trap;
  Lid issuer_lid;
  Gid issuer_gid;
  Gid subject;  // The port or group of traps 64 to 67.

  // Trap 144 only.
  bool capabilities_changed = false;
  bool description_changed = false;

  std::string detail;  // For people. It never holds a key.
};

// The Notice in a Report, or nothing if it has none or a vendor's.
std::optional<Notice> ParseReport(const Mad& report);

}  // namespace ibfab
