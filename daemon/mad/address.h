#pragma once

#include <cstdint>
#include <optional>

#include "common/ids.h"

namespace ibfab {

inline constexpr uint32_t kGsiQkey = 0x80010000;
inline constexpr Lid kPermissiveLid{0xffff};

struct Grh {
  Gid gid;
  uint8_t gid_index = 0;
  uint8_t hop_limit = 1;
  uint8_t traffic_class = 0;
  uint32_t flow_label = 0;
};

// Where a MAD goes, or came from. To answer a MAD, send to the address that it came with.
// LocalPort makes the addresses of requests.
struct Address {
  Lid lid{};
  uint32_t qpn = 1;  // SMPs go to QP 0 whatever this says.
  uint8_t sl = 0;
  uint8_t path_bits = 0;
  uint16_t pkey_index = 0;
  std::optional<Grh> grh;
};

}  // namespace ibfab
