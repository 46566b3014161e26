#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "common/ids.h"
#include "daemon/mad/address.h"

namespace ibfab {

enum class PortState : uint8_t { kGone = 0, kDown = 1, kInit = 2, kArmed = 3, kActive = 4 };

absl::string_view ToString(PortState state);

// One of this host's ports, as it was at some moment.
struct LocalPort {
  std::string name() const;  // "mlx5_0:1".
  bool active() const { return state == PortState::kActive; }

  // The index of the default partition: full membership, else limited, else 0.
  uint16_t DefaultPkeyIndex() const;

  // These add a GRH only where the port needs one, for which a device's GID must be known.
  Address AddressOf(Lid target, std::optional<Gid> target_gid = std::nullopt) const;
  Address SaAddress() const;

  friend bool operator==(const LocalPort&, const LocalPort&) = default;

  std::string device;
  int number = 0;
  std::string smi_device;  // Where QP 0 lives, if that is another device.
  int smi_number = 0;
  PortState state = PortState::kGone;
  Gid gid;
  Lid lid{};
  uint8_t lmc = 0;
  Lid sm_lid{};
  uint8_t sm_sl = 0;
  std::vector<uint16_t> pkeys;
  bool needs_grh = false;
};

}  // namespace ibfab
