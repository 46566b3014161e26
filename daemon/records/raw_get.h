#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "common/error.h"
#include "daemon/scheduler/request.h"
#include "ibfab/v1/mad.pb.h"

namespace ibfab {

inline constexpr Reason kUnsafeAttribute{"unsafe_attribute", absl::StatusCode::kPermissionDenied};

// The Get that `request` describes. kUnsafeAttribute for one that could reach CR-space or device
// registers, or reset a device.
absl::StatusOr<Mad> MakeRawGet(const v1::GetMadsRequest& request);

// The attribute in the reply to such a Get, or why there is none. It points into `outcome`.
absl::StatusOr<Bytes> RawGetData(const Outcome& outcome);

}  // namespace ibfab
