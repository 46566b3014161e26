#pragma once

#include <cstddef>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "daemon/sa/client.h"

namespace ibfab {

// The most paths that one MultiPathRecord can ask for. OpenSM stops there without saying so.
inline constexpr size_t kMaxMultiPaths = 127;

// The GetMulti that asks what the PathRecord query `paths` asks, of every source and destination.
// `paths` must name no end. More than `max_gids` ends in all are INVALID_ARGUMENT.
absl::StatusOr<SaQuery> MultiPathQuery(const SaQuery& paths, absl::Span<const Gid> sources,
                                       absl::Span<const Gid> destinations, bool independent,
                                       size_t max_gids);

}  // namespace ibfab
