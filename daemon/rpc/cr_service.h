#pragma once

#include "daemon/audit/audit_log.h"
#include "daemon/rpc/router.h"

namespace ibfab::rpc {

void AddCrReads(Router& router, AuditLog& audit);
void AddCrWrites(Router& router, AuditLog& audit);

}  // namespace ibfab::rpc
