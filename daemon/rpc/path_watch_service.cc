#include "common/options/values.h"
#include "daemon/fabric/fabric.h"
#include "daemon/paths/watch.h"
#include "daemon/rpc/convert.h"
#include "daemon/rpc/path_convert.h"
#include "daemon/rpc/path_service.h"
#include "daemon/rpc/watch_stream.h"

namespace ibfab::rpc {
namespace {

constexpr int kResultsPerResponse = 2048;

class WatchJob : public Job {
 public:
  using Call = rpc::Call<v1::WatchPathsRequest, v1::WatchPathsResponse>;

  WatchJob(Call call, Fabric& fabric)
      : call_(call), timeline_(fabric.timeline()), stream_(call, timeline_, /*epoch=*/1) {
    const absl::StatusOr<PathQuery> query = FromProto(call.request().query());
    absl::Status status = query.status();
    if (call.request().pairs().empty()) status = absl::InvalidArgumentError("no pair is named");
    std::vector<PathWatch::Pair> pairs;
    size_t breadth = 0;
    for (int i = 0; i < call.request().pairs_size() && status.ok(); ++i) {
      const v1::PathPair& given = call.request().pairs(i);
      PathWatch::Pair& pair = pairs.emplace_back();
      status = Store(ibfab::FromProto(given.destination(), breadth), &pair.destination);
      if (!given.has_source()) continue;
      status.Update(Store(ibfab::FromProto(given.source(), breadth), &pair.source));
    }
    if (!status.ok()) {
      call.Finish(status);
      return;
    }
    stream_.StartAfresh();
    watch_.emplace(timeline_, fabric.paths(), std::move(pairs), *query, call.client(),
                   [this] { Send(); });
  }

  void OnWritable() override { Send(); }

 private:
  void Send() {
    if (!watch_->status().ok()) return call_.Finish(watch_->status());
    while (call_.writable() && watch_->has_changes()) {
      v1::PathUpdates& updates = *call_.response().mutable_updates();
      while (watch_->has_changes() && updates.results_size() < kResultsPerResponse) {
        Add(watch_->TakeChange(), updates);
      }
      if (synced_) stream_.SetRevision(++revision_);
      stream_.Write();
    }
    if (watch_->started() && !watch_->has_changes() && !std::exchange(synced_, true)) {
      stream_.WriteSynced();
    }
  }

  void Add(const PathWatch::Change& change, v1::PathUpdates& updates) const {
    const v1::PathPair& pair = call_.request().pairs(change.pair);
    const auto label = [](const v1::Target& target, const PathWatch::End& end, v1::PortLabel& out) {
      out.set_target(LabelOf(target, {.label = end.label}));
      out.set_name(end.name);
    };
    for (size_t rank = 0; rank < ResultCount(change.item); ++rank) {
      v1::PathResult& result = *updates.add_results();
      ToProto(change.batch, change.item, rank, timeline_.now(), result);
      result.set_pair(change.pair);
      label(pair.source(), change.source, *result.mutable_source());
      label(pair.destination(), change.destination, *result.mutable_destination());
    }
  }

  Call call_;
  Timeline& timeline_;
  WatchStream<Call> stream_;
  std::optional<PathWatch> watch_;
  bool synced_ = false;
  uint64_t revision_ = 0;
};

}  // namespace

void AddPathWatchRpc(Router& router) { router.AddLoopJob<WatchJob>(); }

}  // namespace ibfab::rpc
