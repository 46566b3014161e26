#include "daemon/rpc/services.h"

#include "daemon/audit/audit_file.h"
#include "daemon/rpc/audit_service.h"
#include "daemon/rpc/cr_service.h"
#include "daemon/rpc/event_service.h"
#include "daemon/rpc/health_service.h"
#include "daemon/rpc/mad_service.h"
#include "daemon/rpc/path_service.h"
#include "daemon/rpc/reflection_service.h"
#include "daemon/rpc/sa_service.h"
#include "daemon/rpc/status_service.h"

namespace ibfab::rpc {

void AddServices(Router& router, const Backends& backends) {
  AddHealthService(router, backends.fabrics);
  AddReflectionService(router);
  AddStatusService(router, backends.fabrics);
  AddPathServices(router);
  AddEventService(router);
  AddSaService(router, backends.audit);
  AddMadService(router);
  AddCrReads(router, backends.audit);
  AddCrWrites(router, backends.audit);
  AddAuditService(router, backends.audit);
}

}  // namespace ibfab::rpc
