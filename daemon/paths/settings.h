#pragma once

#include <cstddef>
#include <cstdint>

#include "common/time.h"

namespace ibfab {

struct PathSettings {
  Duration max_age = 60s;
  Duration no_path_max_age = 5s;
  size_t cache_bytes = 256 << 20;  // For each fabric.
  int background_percent = 10;     // Of the SA's time, for refreshing paths before they expire.

  // The most path records a second that the SA is asked for. A point query counts as kPointCost.
  uint64_t sa_paths_per_second = 4'000'000;
};

// What a point query costs the SA and the wire, in records of a table.
inline constexpr size_t kPointCost = 10;

}  // namespace ibfab
