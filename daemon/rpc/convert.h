#pragma once

#include "absl/status/statusor.h"
#include "daemon/directory/target.h"
#include "ibfab/v1/common.pb.h"

// Between the messages of common.proto and the core's types.

namespace ibfab {

absl::StatusOr<Target> FromProto(const v1::Target& target);
// Adds its Breadth to that of the request so far, and fails if that gets too large.
absl::StatusOr<Target> FromProto(const v1::Target& target, size_t& breadth);

inline Gid FromProto(const v1::Gid& gid) { return {gid.prefix(), Guid{gid.guid()}}; }

void ToProto(const Gid& gid, v1::Gid& out);
void ToProto(const absl::Status& status, v1::Error& out);
v1::NodeType ToProto(NodeType type);

// What a result calls the item: the target as the caller wrote it, or which one of a set it is.
std::string LabelOf(const v1::Target& target, const Match& match);

}  // namespace ibfab
