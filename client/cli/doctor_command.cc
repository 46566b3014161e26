#include "client/cli/doctor_command.h"

#include "absl/strings/str_format.h"
#include "client/cli/doctor_checks.h"
#include "client/cli/session.h"
#include "common/text.h"

namespace ibfab::cli {
namespace {

void Print(Session& session, const std::string& fabric, const Finding& finding) {
  if (!finding.ok()) session.MarkFailed();
  if (session.json()) {
    JsonLine line = session.out().Json();
    line.Add("check", finding.check).Add("ok", finding.ok());
    if (!fabric.empty()) line.Add("fabric", fabric);
    if (!finding.ok()) line.Add("reason", finding.reason);
    line.Add(finding.ok() ? "detail" : "error", finding.text);
    if (!finding.advice.empty()) line.Add("advice", finding.advice);
  } else {
    session.out().Print(absl::StrFormat("%-6s  %-12s  %s\n", finding.ok() ? "ok" : "FAILED",
                                        finding.check, Printable(finding.text)));
    if (!finding.advice.empty()) session.out().Print("\n" + Printable(finding.advice) + "\n");
  }
  session.out().Flush();
}

absl::Status RunDoctor(Session& session) {
  google::protobuf::RepeatedPtrField<v1::Target> targets;
  if (absl::Status added = AddTargets(session.arguments(), &targets); !added.ok()) return added;

  const absl::StatusOr<v1::GetStatusResponse> status = SettledStatus(session);
  Print(session, "", CheckDaemon(session, status));
  if (!status.ok()) return absl::UnavailableError("nothing more can be checked");
  if (status->fabrics().empty()) Print(session, "", ExplainNoFabric(*status));
  if (status->fabrics_size() > 1 && !targets.empty()) {
    return absl::InvalidArgumentError("the daemon serves several fabrics: name one with --fabric");
  }

  for (const v1::FabricState& fabric : status->fabrics()) {
    if (status->fabrics_size() > 1 && !session.json()) {
      session.out().Print("\nFabric " + Printable(fabric.name()) + "\n");
    }
    absl::Status checked = CheckFabric(session, fabric, targets, [&](const Finding& finding) {
      Print(session, fabric.name(), finding);
    });
    if (!checked.ok()) return checked;
  }
  return absl::OkStatus();
}

void DefineDoctor(Command& command) {
  command.arguments = "[TARGET...]";
  command.description =
      "Checks the daemon, the device, permissions, the link, the SM, the SA, keys and\n"
      "the subscription, in that order, and says what to do about the first that fails.\n"
      "With targets it goes on to check that their CR-space can be read.";
  command.examples = {"ibfab doctor", "ibfab doctor all:switches"};
  command.run = RunDoctor;
}

}  // namespace

void AddDoctorCommand(Commands& commands) {
  commands.push_back({"doctor", "Find out what is wrong, and what to do about it", DefineDoctor});
}

}  // namespace ibfab::cli
