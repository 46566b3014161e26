#pragma once

#include <memory>
#include <string>

#include "absl/strings/string_view.h"
#include "daemon/audit/audit_trail.h"
#include "daemon/fabric/fabric.h"
#include "daemon/rpc/caller.h"

namespace ibfab::rpc {

inline AuditOrigin OriginOf(const Caller& caller) {
  return {.uid = caller.uid,
          .login_uid = caller.login_uid,
          .pid = caller.pid,
          .identities = caller.identities,
          .peer = caller.address};
}

// The trail of a request that is served on the fabric's loop.
inline std::unique_ptr<AuditTrail> StartAuditTrail(AuditLog& log, const Caller& caller,
                                                   Fabric& fabric, absl::string_view reason = {}) {
  AuditOrigin origin = OriginOf(caller);
  origin.fabric = fabric.name();
  origin.reason = std::string(reason.substr(0, kMaxAuditReasonBytes));
  return std::make_unique<AuditTrail>(
      log, std::move(origin), [&fabric](EventLoop::Task task) { fabric.Post(std::move(task)); });
}

}  // namespace ibfab::rpc
