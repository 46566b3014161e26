#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/error.h"

namespace ibfab {

inline constexpr Reason kSemaphore{"semaphore", absl::StatusCode::kFailedPrecondition};

// Every chip says here what it is.
inline constexpr uint32_t kChipAddress = 0xf0014;

// A kind of chip, as CR-space has it. This is not the PCI device id.
enum class HardwareId : uint16_t {};

struct Chip {
  static Chip FromRegister(uint32_t value) {
    return {HardwareId(value & 0xffff), static_cast<uint8_t>(value >> 16)};
  }

  absl::string_view name() const;  // Empty if we do not know the chip.
  bool is_adapter() const;

  // Whether reading `address` takes a semaphore. A chip that we do not know is taken to have those
  // of all the others.
  bool HasSemaphoreAt(uint32_t address) const;

  friend bool operator==(const Chip&, const Chip&) = default;

  HardwareId id{};
  uint8_t revision = 0;
};

// Whether any chip that we know has a semaphore there.
bool MayBeSemaphore(uint32_t address);

// "ConnectX-7 (0x218)".
std::string ToString(HardwareId id);

// A number, or a name in any case and with or without its punctuation.
absl::StatusOr<HardwareId> ParseHardwareId(absl::string_view text);

}  // namespace ibfab
