#include "tests/lab/subnet_managers.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace ibfab::lab {
namespace {

// The largest tree takes minutes to come up on a busy machine.
constexpr int kStartSeconds = 900;
constexpr int kExitSeconds = 60;

}  // namespace

absl::Status SubnetManagers::Start(int node, Environment environment, bool standby,
                                   const std::map<PortId, uint16_t>& new_lids) {
  const Path program = UnpackedPrograms() / "bin/opensm";
  if (access(program.c_str(), X_OK) != 0) {
    return SystemError(absl::StrCat("run tests/lab/fetch_programs.sh first: ", program.string()));
  }
  if (Running().contains(node)) return absl::AlreadyExistsError("OpenSM already runs on that node");
  const Path own = FolderOf(node);
  WriteFile(own / "opensm.conf", Configuration(node, standby));
  WriteFile(own / "guid2lid", LidFile(new_lids));
  environment.merge(UnpackedLibraries());
  environment["OSM_CACHE_DIR"] = environment["OSM_TMP_DIR"] = own;
  environment[kIsSmVariable] = "1";
  const int input = open("/dev/null", O_RDONLY | O_CLOEXEC);
  const int output = open((own / "output").c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
  const pid_t pid =
      Spawn({{program, "-F", own / "opensm.conf"}, environment, input, output, output});
  close(input);
  close(output);
  started_[node] = pid;
  const auto stands_by = [&] { return absl::StrContains(ReadFile(own / "output"), "STANDBY"); };
  if (standby && !WaitUntil(stands_by, kExitSeconds)) return Failure("OpenSM does not stand by");
  return absl::OkStatus();
}

void SubnetManagers::Signal(int node, int signal) {
  for (const auto& running : Running()) {
    if (node != kNoNode && running.first != node) continue;
    const pid_t pid = running.second;
    kill(pid, signal);
    if (signal != SIGTERM && signal != SIGKILL) continue;
    kill(pid, SIGCONT);
    WaitUntil([&] { return !IsRunning(pid); }, kExitSeconds);
  }
  const std::lock_guard lock(shared_.registry);
  shared_.ReapSlots();
}

// OpenSM answers for a moment as it becomes master, and then not until its first sweep has ended.
absl::Status SubnetManagers::AwaitSa() {
  if (absl::Status first = AwaitAnswer(); !first.ok()) return first;
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  return AwaitAnswer();
}

// Asks for ClassPortInfo past the wire, so that no fault or counter has a part in it.
absl::Status SubnetManagers::AwaitAnswer() {
  const auto& answers = shared_.fabrics[shared_.ports[subnet_.PortOf(0)].fabric].probe_answers;
  const uint32_t before = answers;
  WaitUntil(
      [&] {
        if (answers != before) return true;
        for (const auto& [node, pid] : Running()) {
          const PortId port = subnet_.PortOf(node);
          const uint16_t lid = shared_.ports[port].lid;
          Packet probe = {.source = port, .slid = lid, .dlid = lid};
          probe.mad.bytes = {1, kSubnetAdministration, 2, kGet};
          probe.mad.Set<uint32_t>(8, kProbeAgent);
          probe.mad.Set<uint32_t>(12, ++probes_);
          probe.mad.Set<uint16_t>(16, 1);
          shared_.Deliver(port, probe);
        }
        return Running().empty();
      },
      kStartSeconds);
  if (answers != before) return absl::OkStatus();
  return Failure(Running().empty() ? "OpenSM is not running" : "the SA does not answer");
}

std::map<int, pid_t> SubnetManagers::Running() const {
  std::map<int, pid_t> running = started_;
  std::erase_if(running, [](const auto& entry) { return !IsRunning(entry.second); });
  return running;
}

// Names every file that OpenSM would otherwise read from /etc. Later lines override earlier ones.
std::string SubnetManagers::Configuration(int node, bool standby) const {
  std::vector<std::string> lines = {
      absl::StrFormat("guid %#x", shared_.ports[subnet_.PortOf(node)].guid),
      absl::StrCat("log_file ", log().string()),
      absl::StrCat("partition_config_file ", (folder_ / "partitions.conf").string()),
      absl::StrCat("qos_policy_file ", (folder_ / "qos-policy.conf").string()),
      absl::StrCat("prefix_routes_file ", (folder_ / "prefix-routes.conf").string()),
      absl::StrCat("per_module_logging_file ", (folder_ / "logging.conf").string()),
      absl::StrCat("sm_priority ", standby ? 1 : 2),
      "force_log_flush TRUE",
      "honor_guid2lid_file TRUE",
      "max_wire_smps 32",
      "max_wire_smps2 32",
      "sminfo_polling_timeout 1000",
      "polling_retry_number 2",
  };
  lines.insert(lines.end(), options_.begin(), options_.end());
  return absl::StrJoin(lines, "\n") + "\n";
}

std::string SubnetManagers::LidFile(const std::map<PortId, uint16_t>& new_lids) const {
  std::string text;
  for (const PortId id : subnet_.Ports()) {
    const Port& port = shared_.ports[id];
    const uint16_t lid = new_lids.contains(id) ? new_lids.at(id) : port.lid.load();
    if (lid == 0) continue;
    absl::StrAppendFormat(&text, "0x%016x 0x%04x 0x%04x\n\n", port.guid, lid,
                          lid + (1 << port.lmc) - 1);
  }
  return text;
}

Path SubnetManagers::FolderOf(int node) const { return folder_ / absl::StrCat("opensm", node); }

absl::Status SubnetManagers::Failure(absl::string_view what) const {
  std::string message = absl::StrCat(what, "\n", Tail(log()));
  for (const auto& [node, pid] : started_) message += Tail(FolderOf(node) / "output");
  return absl::UnavailableError(message);
}

}  // namespace ibfab::lab
