#pragma once

#include <optional>

#include "absl/strings/string_view.h"
#include "daemon/rpc/caller.h"

namespace ibfab {
struct AccessSettings;
}

namespace ibfab::rpc {

// The least role that may call "package.Service.Method". An RPC without one is refused to everyone.
std::optional<Role> RoleNeededFor(absl::string_view method);

// The highest role that the caller holds. Root and the daemon's own user are admins.
Role RoleOf(const Caller& caller, const AccessSettings& access);

}  // namespace ibfab::rpc
