#include "client/cli/sa_command.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/cli/record_text.h"
#include "client/cli/session.h"
#include "client/cli/table.h"
#include "common/options/secrets.h"
#include "common/text.h"
#include "ibfab/v1/sa.pb.h"

namespace ibfab::cli {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

struct TableName {
  const char* name;  // As in QuerySaRequest.
  const char* aliases;
  const char* summary;
  const char* example;
};

// Not read from the proto, so that other commands need not load its descriptors.
constexpr TableName kTables[] = {
    {"nodes", "NR NodeRecord", "List the ports that have a LID, with their nodes", "--type switch"},
    {"ports", "PIR PortInfoRecord", "List the state and settings of ports", "leaf-01 --state down"},
    {"links", "LR LinkRecord", "List the cables, once in each direction", "all:switches"},
    {"switches", "SWIR SwitchInfoRecord", "List the capacities of switches", "--columns all"},
    {"paths", "PR PathRecord", "List paths, straight from the SA", "--from 17 --rate-gbps '<100'"},
    {"multipath", "MPR MultiPathRecord", "List the paths among a few ports, in one query",
     "--from 17 --from 18 40-45"},
    {"sms", "SMIR SMInfoRecord", "List the subnet managers", "--state master"},
    {"services", "SR ServiceRecord", "List the registered services", "--pkey 0x8001"},
    {"groups", "", "List the multicast groups", "--mlid 0xc000"},
    {"members", "MCMR MCMemberRecord", "List the members of multicast groups", "--mlid 0xc000"},
    {"subscriptions", "IIR InformInfoRecord", "List the subscriptions to traps",
     "--trap-number 64"},
    {"guids", "GIR GUIDInfoRecord", "List port GUIDs and their aliases", "host:dgx-01"},
    {"pkeys", "PKTR PKeyTableRecord", "List the partition tables", "--pkeys 0x8001"},
    {"sl2vl", "SL2VLTableRecord", "List the virtual lanes of service levels",
     "leaf-01 --in-port 1"},
    {"vlarb", "VLAR VLArbitrationTableRecord", "List the arbitration tables", "leaf-01 --port 1"},
    {"lft", "LFTR LFTRecord", "List the unicast forwarding tables", "leaf-01"},
    {"mft", "MFTR MFTRecord", "List the multicast forwarding tables", "leaf-01"},
    {"info", "CPI ClassPortInfo", "Show what the SA can do", "--json"},
};

struct Query {
  v1::QuerySaRequest request;
  std::vector<RecordField> fields;
  std::vector<std::string> sources;
  std::vector<std::pair<std::string, const RecordField*>> columns;  // With their headings.
  bool untrusted = false;
};

absl::Status ChooseColumns(absl::string_view names, Query& query) {
  for (const absl::string_view given : absl::StrSplit(names, ',')) {
    const std::string name = absl::StrReplaceAll(given, {{"-", "_"}, {" ", ""}});
    const size_t before = query.columns.size();
    for (const RecordField& field : query.fields) {
      if (name == "all" || name == field.name()) query.columns.emplace_back(field.name(), &field);
    }
    if (query.columns.size() == before) {
      const auto name_of = [](std::string* out, const RecordField& field) { *out += field.name(); };
      return absl::InvalidArgumentError(absl::StrCat(Quoted(given), " is not one of all, ",
                                                     absl::StrJoin(query.fields, ", ", name_of)));
    }
  }
  return absl::OkStatus();
}

absl::Status Run(Session& session, Query& query) {
  v1::QuerySaRequest& request = query.request;
  absl::Status status = AddTargets(session.arguments(), request.mutable_targets());
  status.Update(AddTargets(query.sources, request.mutable_sources()));
  if (!status.ok()) return status;
  if (query.untrusted) request.set_sm_key(0);

  if (query.columns.empty()) {
    for (const RecordField& field : query.fields) {
      if (session.json() || !field.heading().empty()) {
        query.columns.emplace_back(field.heading(), &field);
      }
    }
  }
  std::vector<Table::Column> headings;
  headings.reserve(query.columns.size());
  for (const auto& [heading, field] : query.columns) {
    headings.push_back({heading, field->numeric() ? Table::kRight : Table::kLeft});
  }
  Table table(session.out(), std::move(headings));
  std::vector<std::string> cells(query.columns.size());
  bool any = false;
  const auto print = [&](const Message& record) {
    any = true;
    if (session.json()) {
      JsonLine line = session.out().Json();
      for (const auto& [heading, field] : query.columns) field->AddJson(record, line);
      return;
    }
    for (size_t i = 0; i < cells.size(); ++i) query.columns[i].second->Format(record, cells[i]);
    table.AddRow(cells);
  };

  status = session.Stream<v1::QuerySaResponse>(request, [&](const v1::QuerySaResponse& response) {
    const google::protobuf::Reflection& reflection = *v1::QuerySaResponse::GetReflection();
    std::vector<const FieldDescriptor*> lists;
    reflection.ListFields(response, &lists);
    for (const FieldDescriptor* list : lists) {
      const int count = reflection.FieldSize(response, list);
      for (int i = 0; i < count; ++i) print(reflection.GetRepeatedMessage(response, list, i));
    }
  });
  if (status.ok() && !any && !session.json()) Warn("no records");
  return status;
}

void AddFilters(Options& options, const std::vector<RecordField>& fields, Message& filter) {
  for (const RecordField& field : fields) {
    // Anyone on the host can read a command line, so it is no place for a key.
    if (field.secret() && absl::EndsWith(field.name(), "_key")) continue;
    options.Custom(absl::StrReplaceAll(field.name(), {{"_", "-"}}), "VALUE",
                   "Filter: " + field.Help(),
                   [&field, &filter](absl::string_view text) { return field.Parse(text, filter); });
  }
}

void Define(const TableName& table, Command& command) {
  const FieldDescriptor* choice = v1::QuerySaRequest::descriptor()->FindFieldByName(table.name);
  Query& query = command.Keep<Query>();
  Message& filter = *v1::QuerySaRequest::GetReflection()->MutableMessage(&query.request, choice);
  query.fields = RecordField::AllOf(*choice->message_type());
  const bool paths = query.request.has_paths() || query.request.has_multipath();

  command.description = absl::StrCat(
      table.summary,
      ".\nA record is listed if it matches every filter. --json shows all its fields.");
  if (!query.request.has_info() && !query.request.has_groups()) {
    command.arguments = query.request.has_multipath() ? "TARGET..." : "[TARGET...]";
    command.description += paths ? "\nThe targets are the destinations."
                                 : "\nWith targets, only the records of those ports are listed.";
  }
  command.examples = {absl::StrCat("ibfab sa ", table.name, " ", table.example)};

  Options& options = command.options;
  if (paths) options.Value("from", "TARGET", &query.sources, "A source; may be repeated");
  if (query.request.has_multipath()) {
    bool& independent = command.Keep<bool>();
    options.Flag("independent", &independent, "Ask for paths that share few links");
    command.run = [&query, &independent](Session& session) {
      query.request.set_independent(independent);
      return Run(session, query);
    };
  } else {
    command.run = [&query](Session& session) { return Run(session, query); };
  }
  options.Custom("columns", "NAMES", "The fields to show, with commas between them, or all",
                 [&query](absl::string_view names) { return ChooseColumns(names, query); });
  options.Custom("sm-key-file", "FILE", "Use this SM_Key and not the daemon's (admins)",
                 [&query](absl::string_view path) {
                   const absl::StatusOr<uint64_t> key = ReadKeyFile(std::string(path));
                   if (key.ok()) query.request.set_sm_key(*key);
                   return key.status();
                 });
  options.Flag("untrusted", &query.untrusted, "Ask without an SM_Key");
  AddFilters(options, query.fields, filter);
}

}  // namespace

void AddSaCommands(Commands& commands) {
  for (const TableName& table : kTables) {
    std::vector<std::string> aliases;
    for (const absl::string_view alias : absl::StrSplit(table.aliases, ' ', absl::SkipEmpty())) {
      aliases.push_back(absl::StrCat("sa ", alias));
    }
    commands.push_back({absl::StrCat("sa ", table.name), table.summary,
                        [&table](Command& command) { Define(table, command); },
                        std::move(aliases)});
  }
}

}  // namespace ibfab::cli
