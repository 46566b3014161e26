#include "tests/lab/lab.h"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "common/text.h"

namespace ibfab::lab {
namespace {

namespace fs = std::filesystem;

constexpr char kPreload[] = "libibfab-lab.so";

// ibsim attaches its clients to a node's first port.
bool CanHost(const Node& node) { return !node.is_switch() && node.ports[1].peer != kNoNode; }

// The first node that can run programs, other than `taken` if there is a choice.
int DefaultHost(const Topology& topology, int taken) {
  constexpr uint16_t kAggregationNode = 0xcf09;
  for (int index = 0; index < static_cast<int>(topology.nodes.size()); ++index) {
    const Node& node = topology.nodes[index];
    if (CanHost(node) && index != taken && node.device_id != kAggregationNode) return index;
  }
  return taken;
}

absl::StatusOr<Topology> LoadTopology(const LabOptions& options, int fabric) {
  if (options.topology_file.empty()) return GenerateFatTree(options.tree, fabric);
  const auto text = ReadTextFile(options.topology_file);
  if (!text.ok()) return text.status();
  auto topology = ParseTopology(*text);
  if (topology.ok()) return topology;
  return absl::InvalidArgumentError(
      absl::StrCat(options.topology_file, ": ", topology.status().message()));
}

absl::Status CopyText(const std::string& from, const Path& to) {
  if (from.empty()) return absl::OkStatus();
  auto text = ReadTextFile(from);
  if (!text.ok()) return text.status();
  std::erase(*text, '\r');
  WriteFile(to, *text);
  return absl::OkStatus();
}

Adapter AdapterOf(const Fabric& fabric, int node, size_t number) {
  return {absl::StrCat("mlx5_", number), fabric.subnet.PortOf(node),
          fabric.subnet.topology().nodes[node].description};
}

}  // namespace

absl::Status Lab::Start(const LabOptions& options) {
  shared_ = Shared::Create(folder_);
  if (shared_ == nullptr) return SystemError("cannot make the lab's shared memory");
  LAB_RETURN_IF_ERROR(FillFolder(options.other_users));
  views_.emplace(*shared_, folder_ / "views");
  ClearFaults();
  shared_->faults.seed = options.seed;

  std::vector<Adapter> local;
  for (int i = 0; i < options.fabrics; ++i) LAB_RETURN_IF_ERROR(AddFabric(options, local));
  if (options.ethernet_port) {
    Port& port = shared_->ports[next_id_];
    port.device = next_id_;
    port.guid = shared_->devices[next_id_].guid = 0x0002'c903'00ff'ff00;
    port.state = kPortActive;
    port.pkeys[0] = 0xffff;
    local.push_back({.name = "mlx4_0", .port = next_id_++, .ethernet = true});  // Listed first.
  }
  views_->Add(kLocalView, std::move(local));
  if (options.no_sm) return absl::OkStatus();
  for (Fabric& fabric : fabrics_) LAB_RETURN_IF_ERROR(StartSm(fabric, fabric.sm_node, false, {}));
  for (Fabric& fabric : fabrics_) LAB_RETURN_IF_ERROR(fabric.managers.AwaitSa());
  ClearCounters();
  return absl::OkStatus();
}

void Lab::Kill() {
  for (Fabric& fabric : fabrics_) {
    fabric.managers.Signal(kNoNode, SIGKILL);
    fabric.subnet.Kill();
  }
}

absl::Status Lab::FillFolder(bool other_users) {
  for (const char* name : {"bin", "run", "state", "config"}) fs::create_directory(folder_ / name);
  const Path self = fs::read_symlink("/proc/self/exe");
  const Path built = self.parent_path();
  std::error_code error;
  fs::copy_file(built / "preload" / kPreload, folder_ / kPreload, error);
  // The loader would skip a library that it cannot map, and programs would reach real devices.
  if (access((folder_ / kPreload).c_str(), X_OK) != 0) {
    return SystemError(absl::StrCat("cannot load ", kPreload, " from ", folder_.string()));
  }
  fs::create_symlink(built / "preload/libibfab-verbs.so", folder_ / "libibfab-verbs.so");
  fs::create_symlink(UnpackedPrograms(), folder_ / "programs");
  for (const Path& program :
       {self, built / "ibacm", UnpackedPrograms() / "bin/ib_acme", UnpackedPrograms() / "bin/ibis",
        built / "../../daemon/ibfabd", built / "../../client/ibfab"}) {
    const Path link = folder_ / "bin" / program.filename();
    if (other_users) {
      fs::copy_file(program, link, error);  // The build tree may be closed to them.
    } else {
      fs::create_symlink(program.lexically_normal(), link);
    }
  }
  if (other_users) {
    chmod((folder_ / "memory").c_str(), 0666);
    chmod(folder_.c_str(), 0755);
  }
  return absl::OkStatus();
}

absl::Status Lab::AddFabric(const LabOptions& options, std::vector<Adapter>& local) {
  const int index = fabrics_.size();
  auto loaded = LoadTopology(options, index);
  if (!loaded.ok()) return loaded.status();
  const PortId first_id = std::exchange(next_id_, next_id_ + Subnet::IdsNeeded(*loaded));
  if (next_id_ >= kMaxPorts) {
    return absl::InvalidArgumentError(absl::StrCat("a lab holds fewer than ", kMaxPorts, " ports"));
  }
  const Path folder = folder_ / absl::StrCat("fabric", index);
  Fabric& fabric = fabrics_.emplace_back(*shared_, index, *std::move(loaded), first_id, folder);
  const Topology& topology = fabric.subnet.topology();

  std::vector<int> hosts;
  for (const std::string& name : options.local_hosts) {
    const auto host = FindHost(fabric, name);
    if (!host.ok()) return host.status();
    hosts.push_back(*host);
  }
  if (hosts.empty()) {
    const bool at_origin = topology.origin != kNoNode && CanHost(topology.nodes[topology.origin]);
    hosts = {at_origin ? topology.origin : DefaultHost(topology, kNoNode)};
  }
  if (hosts[0] == kNoNode) return absl::InvalidArgumentError("no adapter has a cable at port 1");
  for (const int host : hosts) local.push_back(AdapterOf(fabric, host, local.size()));
  const auto sm_node =
      options.sm_host.empty() ? DefaultHost(topology, hosts[0]) : FindHost(fabric, options.sm_host);
  if (!sm_node.ok()) return sm_node.status();
  fabric.sm_node = *sm_node;

  fabric.managers.AddOption(absl::StrCat("lmc ", options.tree.lmc));
  if (!options.qos_policy_file.empty()) fabric.managers.AddOption("qos TRUE");
  for (const std::string& line : options.sm_options) fabric.managers.AddOption(line);
  LAB_RETURN_IF_ERROR(CopyText(options.partitions_file, folder / "partitions.conf"));
  LAB_RETURN_IF_ERROR(CopyText(options.qos_policy_file, folder / "qos-policy.conf"));
  return fabric.subnet.Start(folder, [this](PortId port) { views_->OnChange(port); });
}

Environment Lab::environment() const {
  const auto inherited = [](const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : absl::StrCat(":", value);
  };
  const std::string run = folder_ / "run";
  const std::string state = folder_ / "state";
  const std::string config = folder_ / "config";
  return {
      {kFolderVariable, folder_},
      {kViewVariable, folder_ / "views" / kLocalView},
      {"LD_PRELOAD", folder_ / kPreload},
      {"ASAN_OPTIONS", "verify_asan_link_order=0" + inherited("ASAN_OPTIONS")},
      {"PATH", (folder_ / "bin").string() + inherited("PATH") + ":/usr/sbin"},
      {"IBFAB_SERVER", "unix:" + run + "/ibfab.sock"},
      {"RUNTIME_DIRECTORY", run},
      {"STATE_DIRECTORY", state},
      {"CONFIGURATION_DIRECTORY", config},
      {"XDG_RUNTIME_DIR", run},
      {"XDG_STATE_HOME", state},
      {"XDG_CONFIG_HOME", config},
  };
}

absl::StatusOr<int> Lab::FindHost(const Fabric& fabric, const std::string& name) {
  auto node = fabric.subnet.Find(name);
  if (!node.ok() || CanHost(fabric.subnet.topology().nodes[*node])) return node;
  return absl::InvalidArgumentError(
      absl::StrCat(Quoted(name), " is not an adapter with a cable at port 1"));
}

Path Lab::ViewOf(const Fabric& fabric, int node) {
  return views_->Add(absl::StrCat("port", fabric.subnet.PortOf(node)),
                     {AdapterOf(fabric, node, 0)});
}

absl::Status Lab::StartSm(Fabric& fabric, int node, bool standby,
                          const std::map<PortId, uint16_t>& new_lids) {
  Environment on_node = environment();
  on_node[kViewVariable] = ViewOf(fabric, node);
  if (!standby) fabric.sm_node = node;
  return fabric.managers.Start(node, std::move(on_node), standby, new_lids);
}

void Lab::ClearFaults() {
  Faults& faults = shared_->faults;
  faults.loss = faults.repeat = faults.reorder = faults.delay_ms = faults.sa_delay_ms = 0;
  faults.sa_loss = faults.sa_busy = faults.table_refusal = faults.report_loss = 0;
  faults.cr_round_trip_us = 20;
  faults.cr_service_us = 80;
}

void Lab::ClearCounters() {
  std::fill_n(reinterpret_cast<Counter*>(&shared_->counters), sizeof(Counters) / sizeof(Counter),
              0);
}

}  // namespace ibfab::lab
