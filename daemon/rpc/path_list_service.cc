// ResolvePaths and StreamPaths. Cache hits are answered on the gRPC thread.

#include "absl/strings/str_cat.h"
#include "daemon/fabric/fabric.h"
#include "daemon/rpc/path_convert.h"
#include "daemon/rpc/path_service.h"

namespace ibfab::rpc {
namespace {

// Keeps a response within the 4 MB that gRPC clients accept by default.
constexpr size_t kMaxResults = 32768;

using UnaryCall = Call<v1::ResolvePathsRequest, v1::ResolvePathsResponse>;
using StreamCall = Call<v1::StreamPathsRequest, v1::StreamPathsResponse>;

const v1::ResolvePathsRequest& LookupOf(const UnaryCall& call) { return call.request(); }
const v1::ResolvePathsRequest& LookupOf(const StreamCall& call) { return call.request().lookup(); }

// One request, from its pairs to its results.
class ListLookup {
 public:
  explicit ListLookup(const v1::ResolvePathsRequest& request) : request_(request) {}

  absl::Status Expand(const PathResolver::View& view, const absl::Status& no_nodes) {
    const absl::StatusOr<PathQuery> query = FromProto(request_.query());
    if (!query.ok()) return query.status();
    const size_t most = kMaxResults / query->max_paths();
    const bool describe = request_.options().describe();
    batch = NewBatch(view, *query, request_.options(), began);
    batch.items.reserve(std::min<size_t>(request_.pairs_size(), most));
    pair_of_.clear();
    labels_.clear();

    PathEnds sources(view, no_nodes, describe);
    PathEnds destinations(view, no_nodes, describe);
    size_t breadth = 0;
    for (int index = 0; index < request_.pairs_size(); ++index) {
      const v1::PathPair& pair = request_.pairs(index);
      sources.Clear();
      destinations.Clear();
      absl::Status added = destinations.Add(pair.destination(), breadth);
      pair.has_source() ? added.Update(sources.Add(pair.source(), breadth))
                        : sources.AddLocalPort();
      if (!added.ok()) return added;
      if (batch.items.size() + sources.ends.size() * destinations.ends.size() > most) {
        return absl::InvalidArgumentError(absl::StrCat("a list may have at most ", kMaxResults,
                                                       " results; use ResolvePathMatrix for more"));
      }
      for (size_t s = 0; s < sources.ends.size(); ++s) {
        for (size_t d = 0; d < destinations.ends.size(); ++d) {
          batch.Add(sources.ends[s], destinations.ends[d]);
          pair_of_.push_back(index);
          if (describe) labels_.emplace_back(sources.labels[s], destinations.labels[d]);
        }
      }
    }
    return absl::OkStatus();
  }

  void Fill(google::protobuf::RepeatedPtrField<v1::PathResult>& results) const {
    const Instant now = std::chrono::steady_clock::now();
    results.Reserve(batch.items.size());
    for (size_t i = 0; i < batch.items.size(); ++i) {
      for (size_t rank = 0; rank < ResultCount(batch.items[i]); ++rank) {
        v1::PathResult& result = *results.Add();
        ToProto(batch, batch.items[i], rank, now, result);
        result.set_pair(pair_of_[i]);
        if (labels_.empty()) continue;
        *result.mutable_source() = labels_[i].first;
        *result.mutable_destination() = labels_[i].second;
      }
    }
  }

  Instant began = std::chrono::steady_clock::now();
  PathBatch batch;
  bool expanded = false;  // For good, and the cache has been read.

 private:
  const v1::ResolvePathsRequest& request_;
  std::vector<uint32_t> pair_of_;
  std::vector<std::pair<v1::PortLabel, v1::PortLabel>> labels_;
};

void Respond(const UnaryCall& call, const ListLookup& lookup, bool /*on_loop*/) {
  lookup.Fill(*call.response().mutable_results());
  call.Finish();
}

void Respond(const StreamCall& call, const ListLookup& lookup, bool on_loop) {
  lookup.Fill(*call.response().mutable_results());
  call.Write();
  if (on_loop) call.MoveBack();
}

// What the cache could not answer.
template <typename C>
class MissJob : public Job {
 public:
  MissJob(C call, PathResolver& resolver, std::shared_ptr<ListLookup> lookup)
      : call_(call), resolver_(resolver), lookup_(std::move(lookup)) {
    if (lookup_->expanded) {
      Complete();
      return;
    }
    step_ =
        resolver.WhenSteady(TermsOf(call, lookup_->began), [this](const absl::Status& no_nodes) {
          const absl::Status status = lookup_->Expand(resolver_.view(), no_nodes);
          if (!status.ok()) return call_.Finish(status);
          resolver_.Read(lookup_->batch);
          Complete();
        });
  }

 private:
  void Complete() {
    if (LookupOf(call_).options().no_wait()) {
      resolver_.CompleteWithoutWaiting(lookup_->batch, call_.client());
      return Respond(call_, *lookup_, /*on_loop=*/true);
    }
    step_ = resolver_.Complete(lookup_->batch, TermsOf(call_, lookup_->began),
                               [this] { Respond(call_, *lookup_, /*on_loop=*/true); });
  }

  C call_;
  PathResolver& resolver_;
  std::shared_ptr<ListLookup> lookup_;
  Connection step_;
};

template <typename C>
void Serve(C call) {
  const v1::ResolvePathsRequest& request = LookupOf(call);
  Fabric* fabric = call.FindFabric(request.fabric());
  if (fabric == nullptr) return;
  PathResolver& resolver = fabric->paths();
  const PathResolver::View view = resolver.view();
  ListLookup lookup(request);
  const absl::Status status = lookup.Expand(view, view.nodes ? absl::OkStatus() : NodesPending());
  if (!status.ok()) return call.Finish(status);

  lookup.expanded = view.steady || request.options().no_wait();
  if (lookup.expanded) {
    resolver.Read(lookup.batch);
    if (lookup.batch.complete()) return Respond(call, lookup, /*on_loop=*/false);
  }
  call.Hold(lookup.batch.items.size() * sizeof(PathBatch::Item));
  call.MoveToLoop(*fabric,
                  [call, &resolver, lookup = std::make_shared<ListLookup>(std::move(lookup))] {
                    return std::make_unique<MissJob<C>>(call, resolver, lookup);
                  });
}

class StreamJob : public Job {
 public:
  using Call = StreamCall;
  explicit StreamJob(Call call) : call_(call) {}
  void OnRequest() override { Serve(call_); }

 private:
  Call call_;
};

}  // namespace

void AddPathListRpcs(Router& router) {
  router.Add<UnaryCall>(Serve<UnaryCall>);
  router.AddJob<StreamJob>();
  router.FollowSa<UnaryCall>();
}

}  // namespace ibfab::rpc
