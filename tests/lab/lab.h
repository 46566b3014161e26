#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tests/lab/preload/shared.h"
#include "tests/lab/subnet.h"
#include "tests/lab/subnet_managers.h"
#include "tests/lab/system.h"
#include "tests/lab/topology.h"
#include "tests/lab/views.h"

namespace ibfab::lab {

// The view of programs that ask for no other.
inline constexpr char kLocalView[] = "local";

struct LabOptions {
  TreeShape tree;
  std::string topology_file;
  int fabrics = 1;
  std::vector<std::string> local_hosts;
  std::string sm_host;
  bool no_sm = false;
  bool ethernet_port = false;
  bool other_users = false;
  std::vector<std::string> sm_options;
  std::string partitions_file;
  std::string qos_policy_file;
  uint64_t seed = 1;
};

struct Fabric {
  Fabric(Shared& shared, uint32_t index, Topology topology, PortId first_id, const Path& folder)
      : subnet(shared, index, std::move(topology), first_id), managers(shared, subnet, folder) {}

  Subnet subnet;
  SubnetManagers managers;
  int sm_node = kNoNode;  // Where the master was last started.
};

// A running lab: its folder, its fabrics and their subnet managers. It lives until the process
// ends. Use it from one thread at a time.
class Lab {
 public:
  explicit Lab(Path folder) : folder_(std::move(folder)) {}

  // Returns once every SA answers.
  absl::Status Start(const LabOptions& options);
  // Kills ibsim and OpenSM, which have nothing to save.
  void Kill();

  // What puts a program in the lab.
  Environment environment() const;
  // The node called `name`, if programs can run on it.
  static absl::StatusOr<int> FindHost(const Fabric& fabric, const std::string& name);
  // The root of a view in which `node` is the only adapter.
  Path ViewOf(const Fabric& fabric, int node);
  absl::Status StartSm(Fabric& fabric, int node, bool standby,
                       const std::map<PortId, uint16_t>& new_lids);
  void ClearFaults();
  void ClearCounters();

  const Path& folder() const { return folder_; }
  Shared& shared() { return *shared_; }
  Views& views() { return *views_; }
  std::deque<Fabric>& fabrics() { return fabrics_; }

 private:
  absl::Status FillFolder(bool other_users);
  absl::Status AddFabric(const LabOptions& options, std::vector<Adapter>& local);

  const Path folder_;
  Shared* shared_ = nullptr;
  std::optional<Views> views_;
  std::deque<Fabric> fabrics_;
  PortId next_id_ = kNoPort + 1;
};

}  // namespace ibfab::lab
