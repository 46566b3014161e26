#pragma once

#include "common/time.h"

namespace ibfab {

// A watch that has sent nothing for this long sends Progress.
inline constexpr Duration kWatchHeartbeat = 5s;

// A client gives up on a stream that has been silent for this long, and resumes on a new one.
inline constexpr Duration kWatchSilenceLimit = 4 * kWatchHeartbeat;

}  // namespace ibfab
