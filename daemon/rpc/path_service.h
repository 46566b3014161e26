#pragma once

#include "daemon/rpc/router.h"

namespace ibfab::rpc {

// The RPCs of paths.proto, by the file that serves them.
void AddPathListRpcs(Router& router);
void AddPathMatrixRpcs(Router& router);
void AddPathWatchRpc(Router& router);
void AddPathCacheRpcs(Router& router);

inline void AddPathServices(Router& router) {
  AddPathListRpcs(router);
  AddPathMatrixRpcs(router);
  AddPathWatchRpc(router);
  AddPathCacheRpcs(router);
}

}  // namespace ibfab::rpc
