#pragma once

#include "absl/status/status.h"
#include "common/error.h"
#include "common/ids.h"
#include "ibfab/v1/common.pb.h"

namespace ibfab {

inline Gid FromProto(const v1::Gid& gid) { return {gid.prefix(), Guid{gid.guid()}}; }

// Keeps the reason and the MAD status.
inline absl::Status FromProto(const v1::Error& error) {
  return Fail({error.reason(), static_cast<absl::StatusCode>(error.code())}, error.message(),
              error.mad_status());
}

}  // namespace ibfab
