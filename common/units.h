#pragma once

#include <cstdint>
#include <optional>

#include "common/time.h"

// InfiniBand's encodings of sizes, rates and times.

namespace ibfab {

// 0 for a code that we do not know.
uint32_t MtuBytes(uint32_t code);
double RateGbps(uint32_t code);  // Rate codes are not in order of speed.

std::optional<uint8_t> MtuCode(uint32_t bytes);
std::optional<uint8_t> RateCode(double gbps);

// Packet lifetimes and response times: 4.096 us times two to the power of `code` (six bits).
constexpr double TimeCodeSeconds(uint32_t code) {
  return 4.096e-6 * static_cast<double>(uint64_t{1} << (code & 63));
}

// The smallest code that stands for at least `time`.
uint8_t TimeCode(Duration time);

}  // namespace ibfab
