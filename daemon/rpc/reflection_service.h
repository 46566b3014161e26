#pragma once

#include "daemon/rpc/router.h"

namespace ibfab::rpc {

// gRPC's standard reflection, v1 and v1alpha, behind the same roles as every other RPC.
void AddReflectionService(Router& router);

}  // namespace ibfab::rpc
