#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "daemon/directory/target.h"
#include "ibfab/v1/common.pb.h"

namespace ibfab::rpc {

inline constexpr size_t kMaxExpandedTargets = 65536;

// All that `targets` stand for, in order and each with its label. INVALID_ARGUMENT for a malformed
// one or for too many. `nodes` is as for Expand.
absl::StatusOr<std::vector<Match>> ExpandTargets(
    const google::protobuf::RepeatedPtrField<v1::Target>& targets, const NodeMap* nodes);

}  // namespace ibfab::rpc
