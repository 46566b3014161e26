#pragma once

#include "daemon/audit/audit_log.h"
#include "daemon/rpc/router.h"

namespace ibfab::rpc {

void AddSaService(Router& router, AuditLog& audit);

}  // namespace ibfab::rpc
