#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/ids.h"
#include "tests/lab/preload/chip.h"

// For the benchmark programs, which time and check their own work. Each is run as
// PROGRAM JOB HOSTS_FILE COUNT, where the meaning of COUNT is the job's.

namespace ibfab::bench {

inline void Check(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "benchmark failed: %s\n", what);
  std::_Exit(1);
}

inline void Check(const absl::Status& status) {
  if (!status.ok()) Check(false, status.ToString().c_str());
}

struct Host {
  // What the lab has in the register so many dwords into its signature block.
  uint32_t Signature(size_t dword) const {
    return lab::Signature(node_guid, lab::kSignatureStart + 4 * dword);
  }

  uint16_t lid;
  uint64_t node_guid;
  Gid gid;
};

struct Arguments {
  Arguments(int argc, char** argv) {
    Check(argc == 4, "the arguments are JOB HOSTS_FILE COUNT");
    job = argv[1];
    count = std::stoul(argv[3]);
    std::ifstream file(argv[2]);
    std::string gid;
    for (Host host{}; file >> host.lid >> host.node_guid >> gid; hosts.push_back(host)) {
      host.gid = ParseGid(gid).value();
    }
    Check(!hosts.empty(), "the file names hosts");
  }

  std::string job;
  std::vector<Host> hosts;
  size_t count;
};

template <typename Work>
double Seconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Runs `work`, which returns how many items it did, and prints the line that Bench.program reads.
template <typename Work>
void Report(Work work) {
  size_t items = 0;
  const double seconds = Seconds([&] { items = work(); });
  std::printf("{\"seconds\":%.9f,\"items\":%zu}\n", seconds, items);
}

// For a job of a few milliseconds, whose first run in a process is mostly page faults.
template <typename Work>
void ReportSecondRun(Work work) {
  work();
  Report(work);
}

}  // namespace ibfab::bench
