#include "daemon/rpc/path_convert.h"

#include "absl/strings/str_cat.h"
#include "daemon/rpc/convert.h"

namespace ibfab::rpc {
namespace {

class QueryBuilder {
 public:
  void Set(const char* name, Field field, uint64_t value, uint64_t least = 0, uint64_t most = 0) {
    most = most != 0 ? most : field.ones();
    if (value < least || value > most) {
      status.Update(absl::InvalidArgumentError(
          absl::StrCat(name, " must be from ", least, " to ", most, ", not ", value)));
    }
    query.Set(field, value);
  }

  void Constrain(const char* name, const v1::PathConstraint& constraint, Field selector,
                 Field field, uint64_t least, uint64_t most) {
    using C = v1::PathConstraint;
    const C::Selector chosen = constraint.selector();
    if (!C::Selector_IsValid(chosen)) {
      status.Update(absl::InvalidArgumentError(absl::StrCat(name, " has an unknown selector")));
    }
    query.Set(selector, (chosen == C::SELECTOR_UNSPECIFIED ? C::SELECTOR_EXACTLY : chosen) - 1);
    // OpenSM heeds a selector only with a valid code beside it.
    Set(name, field, chosen == C::SELECTOR_BEST ? least : constraint.code(), least, most);
  }

  PathQuery query;
  absl::Status status;
};

}  // namespace

absl::StatusOr<PathQuery> FromProto(const v1::PathQuery& query) {
  using namespace path_record;
  QueryBuilder builder;
  if (query.has_pkey()) builder.Set("the P_Key", kPkey, query.pkey());
  if (query.has_pkey() && (query.pkey() & 0x7fff) == 0) {
    builder.status.Update(absl::InvalidArgumentError("P_Keys 0 and 0x8000 name no partition"));
  }
  if (query.has_service_id()) builder.Set("the service id", kServiceId, query.service_id());
  if (query.has_qos_class()) builder.Set("the QoS class", kQosClass, query.qos_class());
  if (query.has_sl()) builder.Set("the SL", kSl, query.sl());
  if (query.has_traffic_class()) {
    builder.Set("the traffic class", kTrafficClass, query.traffic_class());
  }
  if (query.reversible()) builder.query.Set(kReversible, 1);
  if (query.has_mtu()) builder.Constrain("the MTU code", query.mtu(), kMtuSelector, kMtu, 1, 5);
  if (query.has_rate()) {
    builder.Constrain("the rate code", query.rate(), kRateSelector, kRate, 2, 63);
  }
  if (query.has_packet_lifetime()) {
    builder.Constrain("the packet lifetime code", query.packet_lifetime(), kLifetimeSelector,
                      kLifetime, 0, 63);
  }
  builder.Set("the number of paths", kNumbPath, std::max(query.max_paths(), 1U), 1);
  if (!builder.status.ok()) return builder.status;
  return builder.query;
}

PathBatch NewBatch(const PathResolver::View& view, const PathQuery& query,
                   const v1::LookupOptions& options, Instant began) {
  const Duration max_age =
      options.has_max_age_ms() ? options.max_age_ms() * Duration(1ms) : Duration::max();
  return view.NewBatch(query, began, max_age, options.allow_stale());
}

FetchTerms TermsOf(const UntypedCall& call, Instant began) {
  FetchTerms terms{.terms = {.client = call.client(), .deadline = call.StepDeadline()},
                   .began = began};
  if (call.deadline() == kNever) {
    terms.patience = terms.terms.deadline - std::chrono::steady_clock::now();
  }
  return terms;
}

bool PathEnds::AddIfPlain(const v1::Target& written) {
  if (describe_ || !view_.nodes) return false;
  const Port* port = written.has_guid()  ? view_.nodes->ByPortGuid(Guid{written.guid()})
                     : written.has_gid() ? view_.nodes->ByGid(ibfab::FromProto(written.gid()))
                                         : nullptr;
  if (port == nullptr) return false;
  Endpoint& end = ends.emplace_back().endpoint;
  end.gid = port->gid;
  end.known = true;
  return true;
}

absl::Status PathEnds::Add(const v1::Target& written, size_t& breadth) {
  if (AddIfPlain(written)) return absl::OkStatus();
  const absl::StatusOr<Target> target = ibfab::FromProto(written, breadth);
  if (!target.ok()) return target.status();
  const auto add = [&](const Match& match) {
    ends.push_back(PathEnd::Of(match));
    if (!describe_) return;
    v1::PortLabel& label = labels.emplace_back();
    label.set_target(LabelOf(written, match));
    if (match.port != nullptr) label.set_name(match.port->name);
  };
  view_.nodes ? Expand(*target, view_.nodes.get(), add) : add({.status = no_nodes_});
  return absl::OkStatus();
}

void PathEnds::AddLocalPort() {
  ends.push_back(view_.Local());
  if (!describe_) return;
  v1::PortLabel& label = labels.emplace_back();
  const Port* port = view_.nodes ? view_.nodes->ByPortGuid(view_.local.guid) : nullptr;
  if (port != nullptr) label.set_name(port->name);
}

void PathEnds::Clear() {
  ends.clear();
  labels.clear();
}

absl::Status NodesPending() { return Fail(kPending, "the list of nodes has not loaded yet"); }

void KindToProto(const PathBatch& batch, const PathBatch::Item& item, size_t rank, Instant now,
                 v1::PathResult& out) {
  out.set_sgid_prefix(item.source.gid.prefix);
  out.set_sgid_guid(Raw(item.source.gid.guid));
  out.set_cached(item.cached);
  if (item.count == 0) return ibfab::ToProto(item.error, *out.mutable_error());
  const Path& path = batch.PathOf(item, rank);
  out.set_slid(Raw(path.slid));
  out.set_pkey(path.traits.pkey);
  out.set_mtu_code(path.traits.mtu);
  out.set_rate_code(path.traits.rate);
  out.set_packet_lifetime_code(path.traits.lifetime);
  out.set_reversible(path.traits.reversible);
  out.set_age_ms(AgeMs(item, now));
  out.set_sl(path.traits.sl);
  out.set_traffic_class(path.traits.traffic_class);
  out.set_flow_label(path.traits.flow_label);
  out.set_hop_limit(path.traits.hop_limit);
  out.set_preference(path.traits.preference);
  out.set_rank(rank);
  out.set_stale(item.stale);
}

void ToProto(const PathBatch& batch, const PathBatch::Item& item, size_t rank, Instant now,
             v1::PathResult& out) {
  KindToProto(batch, item, rank, now, out);
  out.set_dgid_prefix(item.destination.gid.prefix);
  out.set_dgid_guid(Raw(item.destination.gid.guid));
  out.set_dlid(Raw(batch.PathOf(item, rank).dlid));
}

}  // namespace ibfab::rpc
