#include "tests/lab/commands.h"

#include <CLI/CLI.hpp>
#include <csignal>
#include <functional>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "common/text.h"
#include "tests/lab/preload/chip.h"
#include "tests/lab/reports.h"

namespace ibfab::lab {
namespace {

struct FaultOption {
  const char* name;
  std::atomic<double> Faults::*field;
  double limit;
  const char* help;
};

constexpr FaultOption kFaultOptions[] = {
    {"--loss", &Faults::loss, 100, "Percent of packets lost"},
    {"--repeat", &Faults::repeat, 100, "Percent of packets that arrive twice"},
    {"--reorder", &Faults::reorder, 100, "Percent of packets held back by up to 2 ms"},
    {"--delay-ms", &Faults::delay_ms, 1e6, "Delay of every packet"},
    {"--sa-delay-ms", &Faults::sa_delay_ms, 1e6, "Delay of the start of each SA answer"},
    {"--sa-loss", &Faults::sa_loss, 100, "Percent of SA packets lost"},
    {"--sa-busy", &Faults::sa_busy, 100, "Percent of SA requests answered 'busy'"},
    {"--table-refusal", &Faults::table_refusal, 100, "Percent of path tables refused"},
    {"--report-loss", &Faults::report_loss, 100, "Percent of the SA's Reports lost"},
    {"--cr-round-trip-us", &Faults::cr_round_trip_us, 1e9, "Wire time of a CR-space MAD (20)"},
    {"--cr-service-us", &Faults::cr_service_us, 1e9, "A device's time for each MAD (80)"},
};

struct DeviceOption {
  const char* name;
  void (*set)(Device&, uint64_t);
  const char* help;
};

#define SETS(field) [](Device& device, uint64_t value) { device.field = value; }
constexpr DeviceOption kDeviceOptions[] = {
    {"--silent", SETS(silent), "1: answers nobody but the SM"},
    {"--locked", SETS(locked), "1: CR-space reads 0xbad0cafe and ignores writes"},
    {"--dies-when-written", SETS(dies_when_written), "1: falls silent after its next write"},
    {"--loses-write-replies", SETS(loses_write_replies), "1: applies writes without answering"},
    {"--vendor-key", SETS(vendor_key), "The key of classes 0x09 and 0x0a; 0 for none"},
    {"--m-key", SETS(m_key), "The key of CR-space by SMP; 0 for the one that the SM set"},
    {"--status", SETS(forced_status), "A MAD status for every reply; 0 for none"},
    {"--hardware-id", SETS(hardware_id), "Makes it another chip"},
    {"--refused-carriers", SETS(refused_carriers), "Sum of 1 (class 0x09), 2 (0x0a), 4 (SMP)"},
};
#undef SETS

// The arguments of all commands, and what the commands do. Without a lab they do nothing.
class Commands {
 public:
  Commands(CLI::App& app, Lab* lab) : lab_(lab) {
    app.add_flag("--json", json_, "Print JSON objects, one a line");
    app.add_option("--fabric", fabric_, "Which of the lab's fabrics, from 0");
    app.fallthrough();
    AddReports(app);
    AddFaults(app);
    AddDevices(app);
    AddCables(app);
    AddAdapters(
        *app.add_subcommand("adapter", "Change this host's adapter")->require_subcommand(1));
    AddSm(*app.add_subcommand("sm", "Control the subnet managers")->require_subcommand(1));
  }

  Outcome outcome() const {
    return status_.ok() ? Outcome{0, output_} : Outcome{1, absl::StrCat(status_.message(), "\n")};
  }

 private:
  CLI::App* Add(CLI::App& parent, const char* name, const char* help,
                std::function<absl::Status()> action) {
    return parent.add_subcommand(name, help)->callback([this, action = std::move(action)] {
      if (lab_ == nullptr) return;
      status_ = fabric_ < lab_->fabrics().size()
                    ? action()
                    : absl::NotFoundError(absl::StrCat("the lab has no fabric ", fabric_));
    });
  }

  // Adds a command that acts on each node that it names.
  CLI::App* AddForNodes(CLI::App& parent, const char* name, const char* help, int at_most,
                        std::function<absl::Status(int)> action) {
    CLI::App* command = Add(parent, name, help, [this, action = std::move(action)] {
      std::vector<int> nodes;
      for (const std::string& text : nodes_) {
        if (text == "all") {
          for (size_t i = 0; i < subnet().topology().nodes.size(); ++i) nodes.push_back(i);
          continue;
        }
        const auto node = subnet().Find(text);
        if (!node.ok()) return node.status();
        nodes.push_back(*node);
      }
      for (const int node : nodes) LAB_RETURN_IF_ERROR(action(node));
      return absl::OkStatus();
    });
    command->add_option("node", nodes_, "A name, description, LID or GUID, or 'all'")
        ->required()
        ->expected(1, at_most)
        ->allow_extra_args(at_most > 1);
    return command;
  }

  absl::Status Print(const std::string& text) {
    output_ += text;
    return absl::OkStatus();
  }

  void AddReports(CLI::App& app) {
    Add(app, "info", "Show the lab's folders, adapters and subnet managers",
        [this] { return Print(InfoReport(*lab_, format())); });
    Add(app, "nodes", "List the nodes",
        [this] { return Print(NodesReport(*lab_, fabric(), format())); });
    Add(app, "writes", "List the registers that were written, and how often",
        [this] { return Print(WritesReport(*lab_, fabric(), format())); });
    Add(app, "counters", "Show how many MADs of each kind were sent", [this] {
      output_ = CountersReport(lab_->shared().counters, format());
      if (reset_) lab_->ClearCounters();
      return absl::OkStatus();
    })->add_flag("--reset", reset_, "Then set them to 0");
    Add(app, "view", "",
        [this] {
          const auto node = Lab::FindHost(fabric(), host_);
          return node.ok() ? Print(lab_->ViewOf(fabric(), *node)) : node.status();
        })
        ->group("")
        ->add_option("host", host_);
  }

  void AddFaults(CLI::App& app) {
    CLI::App* command = Add(app, "faults", "Impair all packets but the SM's own SMPs", [this] {
      if (reset_) lab_->ClearFaults();
      for (const auto& [option, value] : faults_) lab_->shared().faults.*option->field = value;
      return absl::OkStatus();
    });
    command->add_flag("--clear", reset_, "First undo all earlier faults");
    for (const FaultOption& option : kFaultOptions) {
      const auto keep = [this, &option](double value) { faults_[&option] = value; };
      command->add_option_function<double>(option.name, keep, option.help)
          ->check(CLI::Range(0.0, option.limit));
    }
  }

  void AddDevices(CLI::App& app) {
    CLI::App* device =
        AddForNodes(app, "device", "Change how devices answer", kAny, [this](int node) {
          Shared& shared = lab_->shared();
          Device& changed = shared.devices[shared.ports[subnet().PortOf(node)].device];
          for (const auto& [option, value] : settings_) option->set(changed, value);
          return absl::OkStatus();
        });
    for (const DeviceOption& option : kDeviceOptions) {
      const auto keep = [this, &option](uint64_t value) { settings_[&option] = value; };
      device->add_option_function<uint64_t>(option.name, keep, option.help);
    }
    CLI::App* command =
        AddForNodes(app, "register", "Read or set a register without a MAD", 1, [this](int node) {
          Chip chip(lab_->shared(), subnet().PortOf(node));
          if (!value_) {
            const uint32_t value = chip.Peek(address_);
            return Print(json_ ? absl::StrFormat("{\"value\":%d}\n", value)
                               : absl::StrFormat("0x%08x\n", value));
          }
          return chip.Poke(address_, *value_)
                     ? absl::OkStatus()
                     : absl::ResourceExhaustedError("the lab's registers are all in use");
        });
    command->add_option("address", address_)->required();
    command->add_option("value", value_);
    AddForNodes(app, "describe", "Give a node a new description", 1,
                [this](int node) {
                  subnet().SetDescription(node, text_);
                  return absl::OkStatus();
                })
        ->add_option("description", text_)
        ->required();
  }

  void AddCables(CLI::App& app) {
    for (const bool plugged : {false, true}) {
      AddForNodes(app, plugged ? "plug" : "unplug",
                  plugged ? "Plug a node's cables back in" : "Pull a node's cables", kAny,
                  [this, plugged](int node) { return subnet().SetPlugged(node, port_, plugged); })
          ->add_option("--port", port_, "Only the cable at this port");
    }
  }

  void AddAdapters(CLI::App& app) {
    const auto add = [&](const char* name, const char* help, auto change, bool value) {
      Add(app, name, help,
          [this, change, value] { return (lab_->views().*change)(kLocalView, adapter_, value); })
          ->add_option("name", adapter_)
          ->capture_default_str();
    };
    add("remove", "Take it away, as unloading its driver does", &Views::SetPresent, false);
    add("restore", "Bring it back", &Views::SetPresent, true);
    add("deny", "Make its umad node refuse to open", &Views::SetAccessible, false);
    add("allow", "Let its umad node open again", &Views::SetAccessible, true);
  }

  void AddSm(CLI::App& app) {
    app.add_option("--host", host_, "Where to start it; or which to signal, if not all");
    app.add_option("--option", sm_options_, "A line of opensm.conf, from the next start on");
    app.add_option("--lid", lids_, "NODE=LID: a LID to change at the start");
    app.add_flag("--no-wait", no_wait_, "Do not wait for the SA to answer");
    Add(app, "start", "Start OpenSM", [this] { return StartSm(false, false); });
    Add(app, "restart", "Kill every OpenSM and start one", [this] { return StartSm(false, true); });
    Add(app, "standby", "Start a standby OpenSM", [this] { return StartSm(true, false); });
    Add(app, "wait", "Wait for the SA to answer", [this] { return fabric().managers.AwaitSa(); });
    const auto add_signal = [&](const char* name, const char* help, int signal) {
      Add(app, name, help, [this, signal] {
        const auto node = HostOr(kNoNode);
        if (node.ok()) fabric().managers.Signal(*node, signal);
        return node.status();
      });
    };
    add_signal("stop", "Stop OpenSM cleanly", SIGTERM);
    add_signal("kill", "Kill OpenSM", SIGKILL);
    add_signal("pause", "Freeze OpenSM", SIGSTOP);
    add_signal("resume", "Let it go on", SIGCONT);
    add_signal("sweep", "Have it read its files again and sweep", SIGHUP);
  }

  absl::Status StartSm(bool standby, bool kill_others) {
    const auto node = HostOr(fabric().sm_node);
    if (!node.ok()) return node.status();
    std::map<PortId, uint16_t> new_lids;
    for (const std::string& text : lids_) {
      const std::pair<std::string, std::string> parts = absl::StrSplit(text, '=');
      const auto changed = subnet().Find(parts.first);
      if (!changed.ok()) return changed.status();
      const uint64_t lid = ParseNumber(parts.second).value_or(0);
      if (!IsUnicastLid(lid)) return absl::InvalidArgumentError("--lid takes NODE=LID");
      new_lids[subnet().PortOf(*changed)] = lid;
    }
    for (const std::string& line : sm_options_) fabric().managers.AddOption(line);
    if (kill_others) fabric().managers.Signal(kNoNode, SIGKILL);
    LAB_RETURN_IF_ERROR(lab_->StartSm(fabric(), *node, standby, new_lids));
    return no_wait_ ? absl::OkStatus() : fabric().managers.AwaitSa();
  }

  absl::StatusOr<int> HostOr(int otherwise) {
    return host_.empty() ? otherwise : Lab::FindHost(fabric(), host_);
  }
  Fabric& fabric() { return lab_->fabrics()[fabric_]; }
  Subnet& subnet() { return fabric().subnet; }
  Format format() const { return json_ ? Format::kJson : Format::kText; }

  static constexpr int kAny = 1 << 16;

  Lab* const lab_;
  absl::Status status_;
  std::string output_;

  bool json_ = false;
  size_t fabric_ = 0;
  bool reset_ = false;
  bool no_wait_ = false;
  uint16_t port_ = 0;
  uint32_t address_ = 0;
  std::optional<uint32_t> value_;
  std::string text_;
  std::string host_;
  std::string adapter_ = "mlx5_0";
  std::vector<std::string> nodes_;
  std::vector<std::string> sm_options_;
  std::vector<std::string> lids_;
  std::map<const FaultOption*, double> faults_;
  std::map<const DeviceOption*, uint64_t> settings_;
};

}  // namespace

void DeclareCommands(CLI::App& app) { static Commands commands(app, nullptr); }

Outcome Execute(Lab& lab, std::vector<std::string> arguments) {
  CLI::App app;
  app.require_subcommand(1);
  Commands commands(app, &lab);
  std::ranges::reverse(arguments);  // As CLI11 wants them.
  try {
    app.parse(arguments);
  } catch (const std::exception& error) {
    return {2, absl::StrCat(error.what(), "\n")};
  }
  return commands.outcome();
}

}  // namespace ibfab::lab
