#include "client/cli/status_command.h"

#include <algorithm>
#include <thread>

#include "absl/strings/str_cat.h"
#include "client/cli/session.h"
#include "client/cli/table.h"
#include "common/text.h"
#include "ibfab/v1/status.pb.h"

namespace ibfab::cli {
namespace {

constexpr Duration kDefaultWait = 60s;

void AddReadiness(JsonLine& line, const auto& state) {
  line.Add("ready", !state.has_problem());
  if (!state.has_problem()) return;
  line.Add("reason", state.problem().reason()).Add("error", state.problem().message());
}

void AddPort(JsonLine& line, const v1::HostPort& port) {
  line.Add("port", port.name()).Add("state", port.state()).Add("lid", port.lid());
  line.Add("lmc", port.lmc()).Add("gid", FromProto(port.gid())).Add("sm_lid", port.sm_lid());
}

void PrintJson(Session& session, const v1::GetStatusResponse& status) {
  JsonLine line = session.out().Json();
  AddReadiness(line, status);
  line.Add("version", status.version()).Add("host", status.host());
  line.Add("server", session.client().server()).Add("role", status.role());
  line.Add("uptime_seconds", status.uptime_seconds()).BeginArray("fabrics");
  for (const v1::FabricState& fabric : status.fabrics()) {
    line.BeginObject().Add("name", fabric.name());
    AddReadiness(line, fabric);
    if (fabric.has_port()) AddPort(line, fabric.port());
    line.Add("known_ports", fabric.known_ports()).Add("events", fabric.events());
    if (fabric.has_events_problem()) {
      line.Add("events_reason", fabric.events_problem().reason());
      line.Add("events_error", fabric.events_problem().message());
    }
    line.EndObject();
  }
  line.EndArray().BeginArray("ports");
  for (const v1::HostPort& port : status.ports()) {
    AddPort(line.BeginObject(), port);
    if (!port.fabric().empty()) line.Add("fabric", port.fabric());
    if (!port.skipped().empty()) line.Add("skipped", port.skipped());
    line.EndObject();
  }
  line.EndArray();
}

void PrintForPeople(Session& session, const v1::GetStatusResponse& status) {
  Output& out = session.out();
  const auto say = [&out](const auto&... words) {
    out.Print(Printable(absl::StrCat(words...)) + "\n");
  };
  say("ibfabd ", status.version(), " on ", status.host(), " (", session.client().server(), "), up ",
      FormatDuration(std::chrono::seconds(status.uptime_seconds())),
      "; your role: ", status.role());
  if (status.fabrics().empty()) say("Not ready: ", status.problem().message());
  for (const v1::FabricState& fabric : status.fabrics()) {
    say("Fabric ", fabric.name(),
        fabric.has_problem() ? " is not ready: " + fabric.problem().message()
                             : absl::StrCat(" is ready through ", fabric.port().name(), ", with ",
                                            fabric.known_ports(), " ports known"));
    if (fabric.has_events_problem()) {
      say("  It is polling for changes, because ", fabric.events_problem().message());
    }
  }
  if (!status.ports().empty()) say("");
  Table table(out, {{"PORT"},
                    {"STATE"},
                    {"LID", Table::kRight},
                    {"SM LID", Table::kRight},
                    {"GID"},
                    {"FABRIC"}});
  for (const v1::HostPort& port : status.ports()) {
    table.Row(port.name(), port.state(), port.lid(), port.sm_lid(), ToString(FromProto(port.gid())),
              port.fabric().empty() ? "skipped: " + port.skipped() : port.fabric());
  }
}

absl::Status RunStatus(Session& session, bool wait) {
  const Instant give_up =
      std::chrono::steady_clock::now() + session.options().timeout.value_or(kDefaultWait);
  v1::GetStatusRequest request;
  v1::GetStatusResponse response;
  absl::Status status = session.Call(request, &response);
  for (Duration pause = 5ms; wait; pause = std::min<Duration>(pause * 2, 100ms)) {
    const bool may_change = status.ok() ? response.has_problem() : absl::IsUnavailable(status);
    if (!may_change || std::chrono::steady_clock::now() + pause > give_up) break;
    std::this_thread::sleep_for(pause);
    status = session.Call(request, &response);
  }
  if (!status.ok()) return status;
  if (response.has_problem()) session.MarkFailed();
  (session.json() ? PrintJson : PrintForPeople)(session, response);
  return absl::OkStatus();
}

void DefineStatus(Command& command) {
  command.description =
      "Shows the daemon, its fabrics and the host's ports. Exits with 0 if a fabric has\n"
      "an active port and its SA answers, and otherwise with 1, saying what is wrong.\n"
      "With --fabric, only that fabric counts.";
  command.examples = {"ibfab status", "ibfab status --wait --timeout 5m --fabric storage"};
  bool& wait = command.Keep<bool>();
  command.options.Flag("wait", &wait,
                       "Wait for the daemon and then for a fabric, up to --timeout or a minute");
  command.run = [&wait](Session& session) { return RunStatus(session, wait); };
}

}  // namespace

void AddStatusCommand(Commands& commands) {
  commands.push_back({"status", "Show whether the daemon is ready, and why not", DefineStatus});
}

}  // namespace ibfab::cli
