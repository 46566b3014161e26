#include "daemon/fabric/fabric.h"
#include "daemon/paths/resolver.h"
#include "daemon/rpc/path_service.h"
#include "ibfab/v1/paths.pb.h"

namespace ibfab::rpc {
namespace {

class InspectJob : public Job {
 public:
  using Call = rpc::Call<v1::GetPathCacheRequest, v1::GetPathCacheResponse>;

  InspectJob(Call call, Fabric& fabric) {
    const PathResolver& resolver = fabric.paths();
    const PathSettings& settings = resolver.settings();
    const PathCache::Stats stats = resolver.cache().stats();
    v1::GetPathCacheResponse& out = call.response();
    out.set_fresh_paths(resolver.cache().CountFresh(fabric.timeline().now() - settings.max_age));
    out.set_stale_paths(stats.paths - out.fresh_paths());
    out.set_rows(stats.rows);
    out.set_bytes(stats.bytes);
    out.set_max_bytes(settings.cache_bytes);
    out.set_max_age_ms(settings.max_age / 1ms);
    out.set_watches(resolver.watches());
    out.set_rerouting(!fabric.routing().settled());
    out.set_hits(stats.hits);
    out.set_misses(stats.misses);
    out.set_evicted_rows(stats.evicted_rows);
    out.set_invalidations(stats.invalidations);
    out.set_point_queries(resolver.counters().points);
    out.set_table_queries(resolver.counters().tables);
    out.set_abandoned_tables(resolver.counters().abandoned_tables);
    call.Finish();
  }
};

class FlushJob : public Job {
 public:
  using Call = rpc::Call<v1::FlushPathCacheRequest, v1::FlushPathCacheResponse>;

  FlushJob(Call call, Fabric& fabric) {
    call.response().set_flushed_paths(fabric.paths().cache().stats().paths);
    fabric.paths().Flush();
    call.Finish();
  }
};

}  // namespace

void AddPathCacheRpcs(Router& router) {
  router.AddLoopJob<InspectJob>();
  router.AddLoopJob<FlushJob>();
}

}  // namespace ibfab::rpc
