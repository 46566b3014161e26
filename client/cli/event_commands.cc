#include "client/cli/event_commands.h"

#include <google/protobuf/util/time_util.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "client/cli/watch.h"
#include "common/text.h"
#include "ibfab/v1/events.pb.h"

namespace ibfab::cli {
namespace {

using google::protobuf::util::TimeUtil;

// "port_up" for EVENT_TYPE_PORT_UP. A value that is newer than this program has no name.
std::string Word(absl::string_view enum_name, absl::string_view prefix) {
  return absl::ConsumePrefix(&enum_name, prefix) ? absl::AsciiStrToLower(enum_name) : "unknown";
}

std::string TypeWord(int type) { return Word(v1::EventType_Name(type), "EVENT_TYPE_"); }

absl::Status AddTypes(absl::string_view list, v1::EventFilter& filter) {
  for (const absl::string_view word : absl::StrSplit(list, ',')) {
    std::string name = "EVENT_TYPE_" + absl::AsciiStrToUpper(absl::StripAsciiWhitespace(word));
    std::replace(name.begin(), name.end(), '-', '_');
    v1::EventType type{};
    if (v1::EventType_Parse(name, &type) && type != v1::EVENT_TYPE_UNSPECIFIED) {
      filter.add_types(type);
      continue;
    }
    std::vector<std::string> known;
    for (int i = 1; i <= v1::EventType_MAX; ++i) known.push_back(TypeWord(i));
    return absl::InvalidArgumentError(
        absl::StrCat(Quoted(word), " is not one of ", absl::StrJoin(known, ", ")));
  }
  return absl::OkStatus();
}

std::string LocalTime(const google::protobuf::Timestamp& time) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%E3S",
                          absl::FromUnixNanos(TimeUtil::TimestampToNanoseconds(time)),
                          absl::LocalTimeZone());
}

void AddPort(JsonLine& line, const v1::EventPort& port) {
  line.Add("gid", FromProto(port.gid())).Add("port_guid", Guid{port.gid().guid()});
  if (port.lid() != 0) line.Add("lid", port.lid());
  if (port.node_type() == v1::NODE_TYPE_UNSPECIFIED) return;
  line.Add("node_guid", Guid{port.node_guid()}).Add("name", port.name());
  line.Add("node_type", ToString(NodeType(port.node_type()))).Add("port", port.number());
}

void PrintJson(Output& out, const v1::Event& event) {
  JsonLine line = out.Json();
  line.Add("type", TypeWord(event.type())).Add("time", TimeUtil::ToString(event.time()));
  if (event.revision() == 0) {
    line.Add("snapshot", true);
  } else {
    line.Add("revision", event.revision());
    line.Add("source", Word(v1::Event::Source_Name(event.source()), "SOURCE_"));
  }
  if (event.has_port()) AddPort(line, event.port());
  if (event.has_group()) line.Add("gid", FromProto(event.group()));
  if (event.has_peer()) {
    AddPort(line.BeginObject("peer"), event.peer());
    line.EndObject().Add("flaps", event.flaps());
  }
  if (event.has_previous()) {
    AddPort(line.BeginObject("previous"), event.previous());
    line.EndObject();
  }
  if (event.trap() != 0) line.Add("trap", event.trap());
  if (!event.detail().empty()) line.Add("detail", event.detail());
}

// Such as `leaf3 port 17 (LID 9, 0x0002c90300080e85)`.
std::string InWords(const v1::EventPort& port) {
  return absl::StrCat(port.name().empty() ? "unnamed" : port.name(),
                      port.number() == 0 ? "" : absl::StrCat(" port ", port.number()), " (",
                      port.lid() == 0 ? "" : absl::StrCat("LID ", port.lid(), ", "),
                      ToString(Guid{port.gid().guid()}), ")");
}

void PrintForPeople(Output& out, const v1::Event& event) {
  std::vector<std::string> parts;
  if (event.has_port()) parts.push_back(InWords(event.port()));
  if (event.has_peer()) parts.push_back("<-> " + InWords(event.peer()));
  if (event.has_group()) parts.push_back(ToString(FromProto(event.group())));
  if (event.flaps() > 1) parts.push_back(absl::StrCat("down ", event.flaps(), " times"));
  if (event.type() == v1::EVENT_TYPE_TRAP) parts.push_back(absl::StrCat("trap ", event.trap()));
  if (!event.detail().empty()) parts.push_back(event.detail());
  if (event.type() == v1::EVENT_TYPE_LID_CHANGED) {
    parts.push_back(absl::StrCat("was LID ", event.previous().lid()));
  } else if (event.has_previous() && event.previous().gid().guid() != event.port().gid().guid()) {
    parts.push_back(InWords(event.previous()));
  }
  const std::string line = absl::StrFormat("%s  %-20s  %s", LocalTime(event.time()),
                                           TypeWord(event.type()), absl::StrJoin(parts, " "));
  out.Print(Printable(absl::StripTrailingAsciiWhitespace(line)) + "\n");
}

void Print(Session& session, const google::protobuf::RepeatedPtrField<v1::Event>& events) {
  for (const v1::Event& event : events) {
    (session.json() ? PrintJson : PrintForPeople)(session.out(), event);
  }
}

void PrintWatchResponse(Session& session, const v1::WatchEventsResponse& response) {
  Print(session, response.snapshot().events());
  Print(session, response.events().events());
  if (session.json()) {
    if (response.has_synced()) session.out().Json().Add("type", "synced");
    if (!response.has_gap()) return;
    session.out()
        .Json()
        .Add("type", "gap")
        .Add("reason", Word(v1::Gap::Reason_Name(response.gap().reason()), "REASON_"));
  } else if (response.has_gap()) {
    session.out().Print(response.gap().reason() == v1::Gap::REASON_OTHER_EPOCH
                            ? "-- events may have been missed: the daemon is a new one --\n"
                            : "-- events may have been missed: this watch fell behind --\n");
  }
}

void DefineFilter(Command& command, v1::EventFilter& filter) {
  command.arguments = "[TARGET...]";
  command.options.Custom("type", "TYPE[,TYPE...]", "Only these, such as port_down or link_up",
                         [&filter](absl::string_view list) { return AddTypes(list, filter); });
}

void DefineWatch(Command& command) {
  command.description =
      "Prints events as they happen, until --timeout if that is given. With targets,\n"
      "only those about one of them, which need not be in service. It reconnects by\n"
      "itself, and says so if events may have been missed.";
  command.examples = {"ibfab watch events",
                      "ibfab watch events --type link_down,link_up all:switches",
                      "ibfab --json watch events --snapshot 'host:dgx-[01-64]'"};
  auto& request = command.Keep<v1::WatchEventsRequest>();
  bool& snapshot = command.Keep<bool>();
  DefineFilter(command, *request.mutable_filter());
  command.options.Flag("snapshot", &snapshot,
                       "Print the current state first, and again after missed events");
  command.run = [&request, &snapshot](Session& session) {
    request.set_skip_snapshot(!snapshot);
    absl::Status added =
        AddTargets(session.arguments(), request.mutable_filter()->mutable_targets());
    if (!added.ok()) return added;
    return RunWatch<v1::WatchEventsResponse>(
        session, request, std::bind_front(PrintWatchResponse, std::ref(session)));
  };
}

void DefineList(Command& command) {
  command.description =
      "Shows the events that the daemon remembers, oldest first. With targets, only\n"
      "those about one of them, which need not be in service.";
  command.examples = {"ibfab events --since 1h", "ibfab events --type link_down leaf07"};
  auto& request = command.Keep<v1::ListEventsRequest>();
  auto& since = command.Keep<std::optional<Duration>>();
  DefineFilter(command, *request.mutable_filter());
  command.options.Value("since", "TIME", &since, "Look back only this far, such as 10m or 1h");
  command.run = [&request, &since](Session& session) {
    if (since) *request.mutable_since() = TimeUtil::NanosecondsToDuration(*since / 1ns);
    absl::Status added =
        AddTargets(session.arguments(), request.mutable_filter()->mutable_targets());
    if (!added.ok()) return added;
    return session.Stream<v1::ListEventsResponse>(request, [&](const auto& response) {
      if (response.has_history_starts() && !session.json()) {
        session.out().Print(absl::StrCat(LocalTime(response.history_starts()),
                                         "  -- the daemon's history starts here --\n"));
      }
      Print(session, response.events());
    });
  };
}

}  // namespace

void AddEventCommands(Commands& commands) {
  commands.push_back({"events", "Show what has happened on the fabric", DefineList});
  commands.push_back(
      {"watch events", "Follow ports, links and the SM as they change", DefineWatch});
}

}  // namespace ibfab::cli
