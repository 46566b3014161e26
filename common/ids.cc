#include "common/ids.h"

#include <arpa/inet.h>
#include <endian.h>

#include <array>

#include "absl/strings/str_cat.h"

namespace ibfab {

std::string ToString(Lid lid) { return absl::StrCat(Raw(lid)); }

std::string ToString(Guid guid) {
  return absl::StrCat("0x", absl::Hex(Raw(guid), absl::kZeroPad16));
}

std::string ToString(const Gid& gid) {
  const std::array<uint64_t, 2> wire = {htobe64(gid.prefix), htobe64(Raw(gid.guid))};
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET6, wire.data(), text.data(), text.size());
}

absl::string_view ToString(NodeType type) {
  switch (type) {
    case NodeType::kAdapter:
      return "adapter";
    case NodeType::kSwitch:
      return "switch";
    case NodeType::kRouter:
      return "router";
    default:
      return "unknown";
  }
}

std::optional<Gid> ParseGid(absl::string_view text) {
  std::array<uint64_t, 2> wire{};
  if (text.find('\0') != absl::string_view::npos ||
      inet_pton(AF_INET6, std::string(text).c_str(), wire.data()) != 1) {
    return std::nullopt;
  }
  return Gid{be64toh(wire[0]), Guid{be64toh(wire[1])}};
}

}  // namespace ibfab
