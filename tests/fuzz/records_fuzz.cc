// SA records and their filters: the input is a role, a QuerySaRequest and a record.

#include <google/protobuf/stubs/logging.h>

#include "daemon/records/table_query.h"
#include "tests/fuzz/fuzz.h"

namespace ibfab {
namespace {

void RequireNoSecrets(const v1::QuerySaResponse& response) {
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  response.GetReflection()->ListFields(response, &fields);
  const auto& record = response.GetReflection()->GetRepeatedMessage(response, fields.at(0), 0);
  fields.clear();
  record.GetReflection()->ListFields(record, &fields);
  for (const auto* field : fields) {
    Require(!RecordType::Of(*record.GetDescriptor())[field].secret, "only admins see secrets");
  }
}

void Run(FuzzInput input) {
  static const NodeMap nodes({{.gid = {1, Guid{1}}, .lid = Lid{4}, .lmc = 2, .name = "adapter"},
                              {.gid = {1, Guid{2}}, .lid = Lid{9}, .name = "switch"}});
  const uint8_t role = input.Byte();
  TableContext context{
      .admin = (role & 1) != 0, .daemon_has_key = (role & 2) != 0, .max_multipath_gids = 11};
  context.targets.assign(role >> 2 & 7, {.lid = Lid{4}, .gid = {1, Guid{1}}});
  context.sources.assign(role >> 5, {.lid = Lid{9}, .gid = {1, Guid{2}}});

  const google::protobuf::LogSilencer about_bad_utf8;
  v1::QuerySaRequest request;
  if (!request.ParseFromString(std::string(input.Take(input.Byte())))) return;
  auto query = TableQuery::Make(request, nodes, context);
  if (!query.ok()) return RequirePrintable(query.status().message());
  const SaQuery& sent = query->plan().query;
  Require(sent.method == Method::kGetMulti || sent.record.size() <= 200, "the query fits a MAD");

  std::vector<uint8_t> record(sent.record_size);
  input.Fill(record);
  v1::QuerySaResponse response;
  if (!query->Offer(record, response)) return;
  Require(response.ParseFromString(response.SerializeAsString()), "callers can parse a response");
  if (!context.admin) RequireNoSecrets(response);
}

}  // namespace
}  // namespace ibfab

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ibfab::Run({data, size});
  return 0;
}
