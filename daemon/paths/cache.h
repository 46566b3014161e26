#pragma once

#include <atomic>
#include <list>
#include <shared_mutex>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "daemon/paths/batch.h"
#include "daemon/paths/cache_row.h"

namespace ibfab {

// What the SA said about one destination.
struct PathAnswer {
  Gid destination;
  std::span<const Path> paths;
};

// Remembers the SA's answers, keyed on the query, within a memory limit.
//
// New rows are on probation, and are the first to go unless a later call has read them, so that one
// scan of the whole fabric does not push out the rows in use.
//
// Any thread may Read. Only the fabric's loop calls the rest.
class PathCache {
 public:
  enum class Reading : uint8_t {
    kFirst,  // A caller's first look, which counts as use.
    kAgain,
    kStale,  // Also takes expired and suspect paths, and marks them.
  };

  struct Stats {
    uint64_t paths = 0;
    uint64_t rows = 0;
    uint64_t bytes = 0;
    uint64_t hits = 0;
    uint64_t misses = 0;
    uint64_t evicted_rows = 0;
    uint64_t invalidations = 0;
  };

  explicit PathCache(size_t max_bytes) : max_bytes_(max_bytes) {}

  // Answers the open items that it can: all of them, or those at `indices`.
  void Read(PathBatch& batch, Reading reading) const;
  void Read(PathBatch& batch, std::span<const uint32_t> indices) const;
  // Stops at the first that stays open, and returns how many came before it.
  size_t ReadUntilMiss(PathBatch& batch, std::span<const uint32_t> indices) const;

  // With the key of a table, `answers` are for destinations that are in_tables(). With the key of a
  // point there is one, for any other destination.
  void Store(const PathKey& key, std::span<const PathAnswer> answers, Instant asked);

  // Makes every entry suspect: it is kept only for callers who accept stale paths.
  void Invalidate();
  void Clear();
  void SetLimit(size_t max_bytes);

  // The keys of the rows that callers have read since their last refresh. Also drops the rows that
  // have had no answer since `useless_before`.
  std::vector<PathKey> SweepRows(Instant useless_before);

  // A batch of the row's entries that callers have read and that were asked for in [from, to). They
  // count as unread from now on.
  PathBatch TakeDue(const PathKey& key, Instant from, Instant to);

  Stats stats() const;
  uint64_t CountFresh(Instant not_before) const;  // Visits every entry.

 private:
  struct Row {
    explicit Row(const PathKey& key) : key(key) {}
    size_t bytes() const;

    PathKey key;
    CacheRow entries;
    uint64_t generation = 0;  // If it is not the cache's, every entry is suspect.
    Instant newest;
    Instant due_from;                          // No entry that could need refreshing is older.
    bool proven = false;                       // It has left probation.
    mutable std::atomic<bool> used = false;    // Since eviction last considered it.
    mutable std::atomic<bool> wanted = false;  // Some entry has kRead.
  };
  using Rows = std::list<Row>;
  class Reader;

  Rows::iterator RowFor(const PathKey& key);
  uint16_t Intern(const PathTraits& traits);
  void Evict();
  void Erase(Rows::iterator row);
  void ClearLocked();

  size_t max_bytes_;
  mutable std::shared_mutex mutex_;
  uint64_t generation_ = 0;
  Rows probation_;
  Rows proven_;
  size_t probation_bytes_ = 0;
  size_t proven_bytes_ = 0;
  absl::flat_hash_map<PathKey, Rows::iterator> rows_;
  absl::flat_hash_map<Gid, CacheRow::Column> columns_;
  std::vector<Gid> destinations_;  // By column.
  absl::flat_hash_map<PathTraits, uint16_t> trait_numbers_;
  std::vector<PathTraits> traits_;
  uint64_t paths_ = 0;
  uint64_t evicted_rows_ = 0;
  mutable std::atomic<uint64_t> hits_ = 0;
  mutable std::atomic<uint64_t> misses_ = 0;
};

}  // namespace ibfab
