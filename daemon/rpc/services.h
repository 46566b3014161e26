#pragma once

#include "daemon/rpc/router.h"

namespace ibfab {
class AuditFile;
class Fabrics;
}  // namespace ibfab

namespace ibfab::rpc {

// What handlers work on. All of it outlives the server.
struct Backends {
  Fabrics& fabrics;
  AuditFile& audit;
};

// Adds every service of the daemon.
void AddServices(Router& router, const Backends& backends);

}  // namespace ibfab::rpc
