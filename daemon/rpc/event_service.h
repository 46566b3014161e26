#pragma once

#include "daemon/rpc/router.h"

namespace ibfab::rpc {

void AddEventService(Router& router);

}  // namespace ibfab::rpc
