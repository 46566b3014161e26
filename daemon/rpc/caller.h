#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace ibfab::rpc {

// Each role may do all that the ones before it may.
enum class Role : uint8_t { kNone, kReader, kOperator, kAdmin };

absl::string_view ToString(Role role);

// Who is at the other end of a connection, as the kernel or a verified certificate says.
struct Caller {
  // On the Unix socket: the process that connected.
  std::optional<uid_t> uid;
  std::optional<uid_t> login_uid;  // Who logged in, even behind sudo. Unset outside a login.
  std::optional<pid_t> pid;
  std::vector<gid_t> groups;

  // Over TLS: the certificate's alternative names or else its common name, and the remote address.
  std::vector<std::string> identities;
  std::string address;
};

// For messages and logs: "uid 1000 (pid 4242)", or the certificate's names.
std::string ToString(const Caller& caller);

}  // namespace ibfab::rpc
