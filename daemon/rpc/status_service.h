#pragma once

#include "daemon/fabric/fabrics.h"
#include "daemon/rpc/router.h"

namespace ibfab::rpc {

void AddStatusService(Router& router, const Fabrics& fabrics);

}  // namespace ibfab::rpc
