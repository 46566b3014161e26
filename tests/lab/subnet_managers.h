#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "tests/lab/preload/shared.h"
#include "tests/lab/subnet.h"
#include "tests/lab/system.h"

namespace ibfab::lab {

// The OpenSM processes of one fabric, at most one on a node. They share their options, and the
// files partitions.conf, qos-policy.conf and opensm.log in the fabric's folder.
class SubnetManagers {
 public:
  SubnetManagers(Shared& shared, const Subnet& subnet, Path folder)
      : shared_(shared), subnet_(subnet), folder_(std::move(folder)) {}

  // A line of opensm.conf, for those started from now on.
  void AddOption(const std::string& line) { options_.push_back(line); }

  // `environment` puts a process on `node`. Ports keep their LIDs, except those in `new_lids`. A
  // standby has the lower priority, and this returns once it stands by.
  absl::Status Start(int node, Environment environment, bool standby,
                     const std::map<PortId, uint16_t>& new_lids);
  // Signals the one on `node`, or all for kNoNode. After SIGTERM and SIGKILL it waits for their
  // end.
  void Signal(int node, int signal);
  // Returns once an SA answers.
  absl::Status AwaitSa();

  std::map<int, pid_t> Running() const;  // By node.
  const Path& folder() const { return folder_; }
  Path log() const { return folder_ / "opensm.log"; }

 private:
  absl::Status AwaitAnswer();
  std::string Configuration(int node, bool standby) const;
  std::string LidFile(const std::map<PortId, uint16_t>& new_lids) const;
  Path FolderOf(int node) const;
  absl::Status Failure(absl::string_view what) const;

  Shared& shared_;
  const Subnet& subnet_;
  const Path folder_;
  std::vector<std::string> options_;
  std::map<int, pid_t> started_;
  uint32_t probes_ = 0;
};

}  // namespace ibfab::lab
