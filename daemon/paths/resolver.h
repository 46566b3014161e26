#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "daemon/paths/fetch.h"
#include "daemon/paths/partitions.h"
#include "daemon/paths/refresher.h"

namespace ibfab {

// A fabric's paths. A lookup starts on any thread, with View() and Read(). Only if that leaves the
// batch incomplete does it need the fabric's loop, to which every other method belongs.
class PathResolver {
 public:
  // What a lookup needs before it can look.
  struct View {
    PathEnd Local() const { return {{.gid = local, .known = true, .local = true}}; }

    // An empty batch for a call that began at `now`.
    PathBatch NewBatch(const PathQuery& query, Instant now, Duration max_age = Duration::max(),
                       bool allow_stale = false) const;

    std::shared_ptr<const NodeMap> nodes;  // Null until the directory has loaded.
    Gid local;
    bool steady = false;  // Targets can be expanded: if not, wait with WhenSteady.
    PathSettings settings;
  };

  PathResolver(Timeline& timeline, CurrentPort& port, SaClient& sa, Directory& directory,
               Routing& routing, const PathSettings& settings);
  ~PathResolver();

  View view() const;
  void Read(PathBatch& batch) const { cache_.Read(batch, PathCache::Reading::kFirst); }

  // These two call `done` once, in a later turn, unless the connection is dropped first.
  //
  // Waits until the view is steady or has had long enough. Fails only if there are no nodes.
  [[nodiscard]] Connection WhenSteady(const FetchTerms& terms,
                                      absl::AnyInvocable<void(absl::Status)> done);
  // Completes `batch`, which must outlive the connection.
  [[nodiscard]] Connection Complete(PathBatch& batch, const FetchTerms& terms,
                                    absl::AnyInvocable<void()> done);

  // Completes `batch` at once: its open items fail as pending, and are fetched for the cache.
  void CompleteWithoutWaiting(PathBatch& batch, ClientId client);

  // Sets aside the background work that keeps `batch` current, or refuses if too little is left.
  absl::StatusOr<Connection> ReserveWatch(const PathBatch& batch);

  void Configure(const PathSettings& settings);
  void Flush();

  const PathSettings& settings() const { return settings_; }
  const PathCache& cache() const { return cache_; }
  const PathQueries::Counters& counters() const { return queries_.counters(); }
  size_t watches() const { return watches_; }

  // Paths or nodes may have changed.
  Signal<> changed;

 private:
  struct Lookup;
  struct Orphan;

  void Invalidate();
  void Publish();

  PathSettings settings_;
  PathCache cache_;
  PathQueries queries_;
  Signal<> upset_;
  FetchContext context_;
  Partitions partitions_;
  Refresher refresher_;
  size_t items_in_work_ = 0;
  size_t watches_ = 0;
  size_t watch_cost_ = 0;
  std::list<Orphan> orphans_;  // Lookups that nobody waits for.
  std::vector<Connection> connections_;
  mutable std::mutex mutex_;
  View view_;
};

}  // namespace ibfab
