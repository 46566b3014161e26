#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"

namespace ibfab {

// A local identifier: a port's address within one subnet. The SM may reassign it.
enum class Lid : uint16_t {};

// The permanent identity of a node or a port.
enum class Guid : uint64_t {};

// A subnet prefix and a port GUID, or a multicast group.
struct Gid {
  uint64_t prefix = 0;
  Guid guid{};

  friend auto operator<=>(const Gid&, const Gid&) = default;
  template <typename H>
  friend H AbslHashValue(H state, const Gid& gid) {
    return H::combine(std::move(state), gid.prefix, gid.guid);
  }
};

enum class NodeType : uint8_t { kUnknown = 0, kAdapter = 1, kSwitch = 2, kRouter = 3 };

constexpr uint16_t Raw(Lid lid) { return static_cast<uint16_t>(lid); }
constexpr uint64_t Raw(Guid guid) { return static_cast<uint64_t>(guid); }

inline constexpr uint16_t kMaxUnicastLid = 0xbfff;
constexpr bool IsUnicastLid(uint64_t value) { return value >= 1 && value <= kMaxUnicastLid; }

std::string ToString(Lid lid);         // Decimal.
std::string ToString(Guid guid);       // "0x" and 16 digits.
std::string ToString(const Gid& gid);  // IPv6 notation.
absl::string_view ToString(NodeType type);

std::optional<Gid> ParseGid(absl::string_view text);

}  // namespace ibfab
