#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

// Where daemons listen.

namespace ibfab {

inline constexpr char kSocketName[] = "ibfab.sock";
inline constexpr char kSystemSocket[] = "/run/ibfab/ibfab.sock";

// The socket of a daemon that this user runs. Root has none: its daemon is the system's.
std::optional<std::string> UserSocket();

// The absolute path in "unix:PATH" or "unix:///PATH".
absl::StatusOr<std::string> ParseUnixAddress(absl::string_view text);

struct TcpAddress {
  std::string host;
  uint16_t port;
};

// "HOST:PORT" or "[IPV6]:PORT".
absl::StatusOr<TcpAddress> ParseTcpAddress(absl::string_view text);

// The variable's value, or "" if it is not set.
std::string Environment(const char* name);

}  // namespace ibfab
