#pragma once

#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "daemon/directory/directory.h"
#include "daemon/paths/cache.h"
#include "daemon/paths/settings.h"
#include "daemon/sa/client.h"

namespace ibfab {

// The SA's whole answer to one PathKey.
class PathReply {
 public:
  PathReply(const PathKey& key, const SaRecords& records, Instant asked);

  std::span<const Path> To(const Gid& destination) const;
  Instant asked() const { return asked_; }

 private:
  std::vector<Path> paths_;
  std::vector<PathAnswer> answers_;
  absl::flat_hash_map<Gid, uint32_t> index_;
  Instant asked_;
};

// The path queries that are with the SA. Callers who want the same share one, which runs until the
// last of them lets go. Answers go into the cache, unless the routing changed while they were on
// their way.
//
// Use on the fabric's loop only.
class PathQueries {
 public:
  struct Counters {
    uint64_t points = 0;
    uint64_t tables = 0;
    uint64_t abandoned_tables = 0;
  };

  // Tells its outcome once. It runs for as long as someone holds it.
  using Query = Signal<const absl::StatusOr<PathReply>&>;

  PathQueries(Timeline& timeline, SaClient& sa, Directory& directory, PathCache& cache,
              const PathSettings& settings);

  // A query for `key` that is under way and was asked for late enough; else null.
  std::shared_ptr<Query> Join(const PathKey& key, Instant not_before, const Terms& terms);
  std::shared_ptr<Query> Start(const PathKey& key, const Terms& terms);

  // The earliest time at which another query keeps the SA's load within its bound.
  Instant next_start() const;

  // Whether one table costs the SA less than this many point queries, and is likely to arrive.
  bool PrefersTable(size_t destinations) const;
  size_t TableCost(const PathQuery& query) const;

  // The queries under way are no longer shared or stored. Nor, unless `settled`, are new ones
  // stored.
  void OnRoutingChanged(bool settled);

  const Counters& counters() const { return counters_; }

 private:
  struct Running;

  void OnRecords(Running& running, absl::StatusOr<SaRecords> records);
  void Store(const PathKey& key, const PathReply& reply);
  void Forget(const Running& running);

  Timeline& timeline_;
  SaClient& sa_;
  Directory& directory_;
  PathCache& cache_;
  const PathSettings& settings_;
  absl::flat_hash_map<PathKey, Running*> shared_;
  uint64_t generation_ = 0;
  bool settled_ = true;
  Instant paid_until_;
  int failed_tables_ = 0;  // In a row.
  Instant no_tables_until_;
  Counters counters_;
};

}  // namespace ibfab
