#pragma once

#include <chrono>

namespace ibfab {

// Monotonic time. Wall time is only for display.
using Instant = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;

inline constexpr Instant kNever = Instant::max();

using namespace std::chrono_literals;

}  // namespace ibfab
