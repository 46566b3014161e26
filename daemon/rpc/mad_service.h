#pragma once

#include "daemon/rpc/router.h"

namespace ibfab::rpc {

void AddMadService(Router& router);

}  // namespace ibfab::rpc
