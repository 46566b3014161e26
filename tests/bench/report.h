#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "absl/status/status.h"

// For the benchmark programs, which time and check their own work.

namespace ibfab::bench {

inline void Check(bool condition, const std::string& what) {
  if (condition) return;
  std::fprintf(stderr, "benchmark failed: %s\n", what.c_str());
  std::_Exit(1);
}

inline void Check(const absl::Status& status) {
  if (!status.ok()) Check(false, status.ToString());
}

template <typename Work>
double Seconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// The line that Bench.program reads.
inline void Report(double seconds, size_t items) {
  std::printf("{\"seconds\":%.9f,\"items\":%zu}\n", seconds, items);
}

}  // namespace ibfab::bench
