#include "daemon/records/table_query.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "daemon/records/multipath.h"
#include "daemon/sa/layouts.h"

namespace ibfab {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using v1::QuerySaRequest;
using v1::SaTable;

const FieldDescriptor& TableOf(const QuerySaRequest& request) {
  return *QuerySaRequest::descriptor()->FindFieldByNumber(request.table_case());
}

const SaTable& OptionsOf(const QuerySaRequest& request) {
  return TableOf(request).options().GetExtension(v1::sa_table);
}

const Message& FilterOf(const QuerySaRequest& request) {
  return QuerySaRequest::GetReflection()->GetMessage(request, &TableOf(request));
}

// Unset means the daemon's.
std::optional<SmKey> KeyFor(const QuerySaRequest& request, bool admin) {
  const SaTable::Trust trust = OptionsOf(request).trust();
  if (trust == SaTable::TRUST_NEVER || (trust == SaTable::TRUST_ADMINS && !admin)) return SmKey{};
  if (request.has_sm_key()) return SmKey{request.sm_key()};
  return std::nullopt;
}

bool IsTrusted(const QuerySaRequest& request, const TableContext& context) {
  const std::optional<SmKey> key = KeyFor(request, context.admin);
  return key ? *key != SmKey{} : context.daemon_has_key;
}

// A secret field that the request would choose records by, if any.
const Component* SecretAskedAbout(const QuerySaRequest& request, const TableContext& context) {
  const Message& filter = FilterOf(request);
  const RecordType& type = RecordType::Of(*filter.GetDescriptor());
  std::vector<const FieldDescriptor*> present;
  filter.GetReflection()->ListFields(filter, &present);
  if (!context.targets.empty() && type.subject()) present.push_back(type.subject()->field);
  for (const FieldDescriptor* field : present) {
    if (type[field].secret) return &type[field];
  }
  return nullptr;
}

// One key for each distinct port: its LID or its GID, whichever the record has a field for. With
// both, a port is asked for as the caller named it.
absl::StatusOr<std::vector<PieceKey>> KeysOf(const std::vector<Match>& matches,
                                             std::optional<Field> lid_field,
                                             std::optional<Field> gid_field) {
  std::vector<PieceKey> keys;
  std::set<std::pair<Lid, Gid>> seen;
  for (const Match& match : matches) {
    if (!match.status.ok()) return match.status;
    const bool by_lid = lid_field && (match.by_lid || !gid_field);
    if (by_lid ? match.lid == Lid{} : match.gid == Gid{}) {
      return Fail(kUnknownTarget, absl::StrCat("no port is known as ", match.label));
    }
    if (seen.emplace(match.lid, match.gid).second) {
      keys.push_back({by_lid ? *lid_field : *gid_field, match.lid, match.gid});
    }
  }
  return keys;
}

std::vector<Gid> GidsOf(const std::vector<PieceKey>& keys) {
  std::vector<Gid> gids;
  gids.reserve(keys.size());
  for (const PieceKey& key : keys) gids.push_back(key.gid);
  return gids;
}

absl::Status GivenTwice(absl::string_view what) {
  return absl::InvalidArgumentError(
      absl::StrCat("give ", what, " as targets or in the filter, but not both"));
}

absl::Status CheckAccess(const QuerySaRequest& request, const TableContext& context) {
  if (request.table_case() == QuerySaRequest::TABLE_NOT_SET) {
    return absl::InvalidArgumentError("the request names no table");
  }
  // Whether a record comes back would tell a guess from a miss, for these as for the SM_Key.
  const Component* secret = SecretAskedAbout(request, context);
  if (!context.admin) {
    if (request.sm_key() != 0) return Fail(kAdminsOnly, "only admins may give an SM_Key");
    if (OptionsOf(request).trust() == SaTable::TRUST_NEEDED) {
      return Fail(kAdminsOnly, "only a trusted query shows this table, so it is for admins");
    }
    if (secret != nullptr) {
      return Fail(kAdminsOnly, absl::StrCat("only admins may choose records by ",
                                            secret->stored().field->name()));
    }
  }
  if (secret != nullptr && !IsTrusted(request, context)) {
    return Fail(kNeedsSmKey, absl::StrCat("the SA shows ", secret->stored().field->name(),
                                          " only to a query with the SM_Key, and this has none"));
  }
  return absl::OkStatus();
}

}  // namespace

TableQuery::TableQuery(const RecordType& type, const NodeMap& nodes, RecordFilter filter)
    : type_(&type), nodes_(&nodes), filter_(std::move(filter)), plan_{.query = filter_.query()} {}

absl::StatusOr<TableQuery> TableQuery::Make(const QuerySaRequest& request, const NodeMap& nodes,
                                            const TableContext& context) {
  if (absl::Status allowed = CheckAccess(request, context); !allowed.ok()) return allowed;
  const google::protobuf::Descriptor& record = *TableOf(request).message_type();
  auto filter = RecordFilter::Make(FilterOf(request), nodes);
  if (!filter.ok()) return filter.status();
  TableQuery query(RecordType::Of(record), nodes, *std::move(filter));

  const google::protobuf::Descriptor& response = *v1::QuerySaResponse::descriptor();
  for (int i = 0; i < response.field_count(); ++i) {
    if (response.field(i)->message_type() == &record) query.results_ = response.field(i);
  }
  const bool trusted = IsTrusted(request, context);
  query.with_secrets_ = context.admin && trusted;
  query.lacks_key_ = !trusted && OptionsOf(request).trust() == SaTable::TRUST_NEEDED;
  query.plan_.query.key = KeyFor(request, context.admin);
  if (OptionsOf(request).single()) query.plan_.query.method = Method::kGet;

  if (request.independent() && !request.has_multipath()) {
    return absl::InvalidArgumentError("only a multipath query can ask for independent paths");
  }
  const bool paths = &record == v1::PathRecord::descriptor();
  absl::Status planned =
      paths ? query.PlanPaths(request, context) : query.PlanSubjects(request, context);
  if (!planned.ok()) return planned;
  return query;
}

absl::Status TableQuery::PlanPaths(const QuerySaRequest& request, const TableContext& context) {
  using path_record::kDgid, path_record::kDlid, path_record::kSgid, path_record::kSlid;
  const bool multi = request.has_multipath();
  auto sources = KeysOf(context.sources, multi ? std::nullopt : std::optional(kSlid), kSgid);
  if (!sources.ok()) return sources.status();
  auto targets = KeysOf(context.targets, multi ? std::nullopt : std::optional(kDlid), kDgid);
  if (!targets.ok()) return targets.status();

  if (multi) {
    auto query = MultiPathQuery(plan_.query, GidsOf(*sources), GidsOf(*targets),
                                request.independent(), context.max_multipath_gids);
    if (query.ok()) plan_.query = *query;
    return query.status();
  }

  const bool has_source = (plan_.query.mask & (kSlid.mask | kSgid.mask)) != 0;
  const bool has_destination = (plan_.query.mask & (kDlid.mask | kDgid.mask)) != 0;
  if (has_source && !sources->empty()) return GivenTwice("the sources");
  if (has_destination && !targets->empty()) return GivenTwice("the destinations");
  plan_.outer = *std::move(sources);
  plan_.inner = *std::move(targets);
  if (!has_source && !has_destination && plan_.outer.empty() && plan_.inner.empty()) {
    plan_.survey_from = context.local_gid;
    for (const Port& port : nodes_->ports()) plan_.outer.push_back({kSgid, port.lid, port.gid});
  }
  return absl::OkStatus();
}

absl::Status TableQuery::PlanSubjects(const QuerySaRequest& request, const TableContext& context) {
  if (!context.sources.empty()) return absl::InvalidArgumentError("only paths have sources");
  if (context.targets.empty()) return absl::OkStatus();
  const Component* subject = type_->subject();
  if (subject == nullptr) return absl::InvalidArgumentError("this table takes no targets");
  const Message& filter = FilterOf(request);
  if (filter.GetReflection()->HasField(filter, subject->field)) return GivenTwice("the ports");

  const bool by_lid = subject->place.bits == 16;
  auto keys = by_lid ? KeysOf(context.targets, subject->place, std::nullopt)
                     : KeysOf(context.targets, std::nullopt, subject->place);
  if (!keys.ok()) return keys.status();
  if (filter_.Tells(*subject)) {
    plan_.outer = *std::move(keys);
  } else {
    std::vector<Lid> lids;
    for (const PieceKey& key : *keys) lids.push_back(key.lid);
    filter_.KeepOnly(lids);
  }
  return absl::OkStatus();
}

bool TableQuery::Offer(Bytes record, v1::QuerySaResponse& response) {
  ++offered_;
  if (!filter_.Matches(record)) return false;
  DecodeRecord(*type_, record, *nodes_, with_secrets_,
               *v1::QuerySaResponse::GetReflection()->AddMessage(&response, results_));
  return true;
}

absl::Status TableQuery::Outcome(const absl::Status& status) const {
  if (lacks_key_ && Is(status, kSaStatus)) {
    return Fail(kNeedsSmKey,
                "the SA shows this table only to a query with the SM_Key; set sm_key_file",
                MadStatusOf(status));
  }
  const bool limited = (filter_.query().mask & path_record::kNumbPath.mask) != 0;
  if (status.ok() && plan_.query.method == Method::kGetMulti && !limited &&
      offered_ == kMaxMultiPaths) {
    return Fail(kCutShort, absl::StrCat("the SA stopped at ", kMaxMultiPaths,
                                        " paths, so there may be more; name fewer ports"));
  }
  return status;
}

}  // namespace ibfab
