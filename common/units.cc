#include "common/units.h"

#include <algorithm>
#include <array>

namespace ibfab {
namespace {

constexpr std::array<uint32_t, 6> kMtus = {0, 256, 512, 1024, 2048, 4096};
constexpr std::array<double, 26> kRates = {0,   0,   2.5, 10,  30,  5,   20,   40,  60,
                                           80,  120, 14,  56,  112, 168, 25,   100, 200,
                                           300, 28,  50,  400, 600, 800, 1200, 1600};

template <typename T, size_t N>
std::optional<uint8_t> CodeOf(const std::array<T, N>& table, T value) {
  const auto found = std::find(table.begin(), table.end(), value);
  if (value == 0 || found == table.end()) return std::nullopt;
  return found - table.begin();
}

}  // namespace

uint32_t MtuBytes(uint32_t code) { return code < kMtus.size() ? kMtus[code] : 0; }
double RateGbps(uint32_t code) { return code < kRates.size() ? kRates[code] : 0; }
std::optional<uint8_t> MtuCode(uint32_t bytes) { return CodeOf(kMtus, bytes); }
std::optional<uint8_t> RateCode(double gbps) { return CodeOf(kRates, gbps); }

uint8_t TimeCode(Duration time) {
  uint8_t code = 0;
  while (code < 63 && std::chrono::duration<double>(TimeCodeSeconds(code)) < time) ++code;
  return code;
}

}  // namespace ibfab
