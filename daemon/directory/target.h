#pragma once

#include <string>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/error.h"
#include "daemon/directory/node_map.h"

namespace ibfab {

inline constexpr Reason kUnknownTarget{"unknown_target", absl::StatusCode::kNotFound};
inline constexpr Reason kAmbiguousTarget{"ambiguous_target", absl::StatusCode::kInvalidArgument};

inline constexpr size_t kMaxTargetText = 4096;

struct LidRange {
  Lid first;
  Lid last;
};
struct NodeName {
  std::string name;
};
struct HostList {
  std::string pattern;  // Kept as written: a short one can stand for many names.
};

// What a caller named. A NodeType stands for all the nodes of that type.
using Target = std::variant<Lid, LidRange, Guid, Gid, NodeName, HostList, NodeType>;

// INVALID_ARGUMENT for what could name nothing on any fabric.
absl::StatusOr<Target> ParseTarget(absl::string_view text);

// About how many items the target could stand for, to refuse a request before expanding it.
size_t Breadth(const Target& target);
inline constexpr size_t kMaxRequestBreadth = 1 << 22;

// One item that a target stands for.
struct Match {
  absl::Status status;  // kUnknownTarget or kAmbiguousTarget: this item fails, and no other.

  // Null for a plain LID or a GID that the map does not hold. Those are no error here: a device
  // may answer at that LID, and the SA may know the GID as an alias, a group or another subnet's.
  const Port* port = nullptr;

  Lid lid{};  // The LID that was named, else the port's first; 0 if unknown.
  Gid gid;    // Zero if unknown.
  bool by_lid = false;

  // For one of a set (a range, a host list, all of a type): what to call it in place of the target.
  std::string label;
};

// Calls `visit` at least once. `nodes` may be null only if the target is a plain LID.
void Expand(const Target& target, const NodeMap* nodes, absl::FunctionRef<void(Match&)> visit);

}  // namespace ibfab
