#include "client/cli/audit_command.h"

#include <google/protobuf/util/time_util.h>

#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "client/cli/session.h"
#include "client/cli/table.h"
#include "common/text.h"
#include "ibfab/v1/audit.pb.h"

namespace ibfab::cli {
namespace {

struct AuditOptions {
  std::optional<Duration> since;
  std::optional<uint32_t> uid;
  std::optional<uint32_t> address;
  std::string event;
  std::string request;
  std::string text;
};

v1::SearchAuditRequest RequestOf(const Session& session, const AuditOptions& options) {
  v1::SearchAuditRequest request;
  if (options.since) {
    *request.mutable_since() =
        google::protobuf::util::TimeUtil::NanosecondsToDuration(*options.since / 1ns);
  }
  if (options.uid) request.set_uid(*options.uid);
  if (options.address) request.set_address(*options.address);
  request.set_event(Printable(options.event));
  request.set_request(Printable(options.request));
  request.set_text(Printable(options.text));
  for (const std::string& device : session.arguments()) request.add_devices(Printable(device));
  return request;
}

absl::Status RunAudit(Session& session, const AuditOptions& options) {
  v1::SearchAuditRequest request = RequestOf(session, options);
  Table table(session.out(), {{"TIME"}, {"WHO"}, {"EVENT"}, {"DEVICE"}, {"WHAT"}});
  size_t found = 0;
  size_t damaged = 0;
  absl::Status status = session.Stream<v1::SearchAuditResponse>(
      request, [&](const v1::SearchAuditResponse& response) {
        for (const v1::AuditRecord& record : response.records()) {
          if (session.json()) {
            session.out().Print(Printable(record.json()) + "\n");
          } else {
            table.Row(record.time(), record.who(), record.event(), record.device(),
                      record.summary());
          }
        }
        found += response.records_size();
        damaged += response.damaged_lines();
        for (const std::string& problem : response.problems()) {
          Warn(problem);
          session.MarkFailed();
        }
      });
  if (damaged > 0)
    Warn(absl::StrCat("lines of the log that are damaged, and were skipped: ", damaged));
  if (status.ok() && found == 0 && !session.json()) Warn("no record was found");
  return status;
}

void DefineAudit(Command& command) {
  command.arguments = "[DEVICE...]";
  command.description =
      "Searches the daemon's audit log and its rotated copies: CR-space writes, changes\n"
      "to the SA, their outcomes, and refusals. A DEVICE is a LID, a GUID, a node name\n"
      "or a host name, as it was at the time. With --json the records are as stored.\n"
      "\n"
      "A write without an outcome was cut short by a crash, and may have been applied.";
  command.examples = {"ibfab audit --since 1d", "ibfab audit --address 0x100000 leaf01",
                      "ibfab audit --event refused --uid 1000"};
  auto& options = command.Keep<AuditOptions>();
  Options& o = command.options;
  o.Value("since", "TIME", &options.since, "Only records of the last TIME, such as 2h");
  o.Value("uid", "UID", &options.uid, "Only those of this user, also behind sudo");
  o.Value("event", "EVENT", &options.event, "Such as cr_write, cr_semaphore, outcome or refused");
  o.Value("address", "ADDRESS", &options.address, "Only those that cover this CR-space address");
  o.Value("request", "ID", &options.request, "Only those of one request");
  o.Value("text", "TEXT", &options.text, "Only those that contain TEXT, in any case");
  command.run = [&options](Session& session) { return RunAudit(session, options); };
}

}  // namespace

void AddAuditCommand(Commands& commands) {
  commands.push_back({"audit", "Search the log of writes and refusals", DefineAudit});
}

}  // namespace ibfab::cli
