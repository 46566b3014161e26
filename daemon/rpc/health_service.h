#pragma once

#include "daemon/fabric/fabrics.h"
#include "daemon/rpc/router.h"

namespace ibfab::rpc {

// gRPC's standard health service, behind the same roles as every other RPC.
//
// The name "" is always serving. A service that follows the SA is serving while some fabric is
// ready, and any other service always is. "SERVICE/FABRIC" asks the same of one fabric.
void AddHealthService(Router& router, const Fabrics& fabrics);

}  // namespace ibfab::rpc
