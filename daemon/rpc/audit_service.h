#pragma once

#include "daemon/audit/audit_file.h"
#include "daemon/rpc/router.h"

namespace ibfab::rpc {

// Serves searches of the log, and records in it the calls that a caller's role does not allow.
void AddAuditService(Router& router, AuditFile& audit);

}  // namespace ibfab::rpc
