#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/ids.h"

namespace ibfab {

// One path in twelve bytes.
struct CacheEntry {
  enum Flags : uint8_t { kPresent = 1, kSuspect = 2, kRead = 4 };

  int64_t asked_ms() const { return int64_t{asked_high} << 32 | asked_low; }

  // Readers set kRead while they share the cache's lock.
  bool Has(Flags flag) const {
    return (std::atomic_ref(flags).load(std::memory_order_relaxed) & flag) != 0;
  }
  void MarkRead() const {
    if (!Has(kRead)) std::atomic_ref(flags).fetch_or(kRead, std::memory_order_relaxed);
  }

  Lid slid{};
  Lid dlid{};  // 0 means that there is no path.
  uint16_t traits = 0;
  mutable uint8_t flags = 0;
  uint8_t asked_high = 0;
  uint32_t asked_low = 0;
};
static_assert(sizeof(CacheEntry) == 12);

// The entries of one source and query, by the number that the cache gave each destination: in a
// hash table while they are few, and then in an array.
class CacheRow {
 public:
  using Column = uint16_t;

  const CacheEntry* Find(Column column) const {
    if (column < dense_.size()) {
      return dense_[column].Has(CacheEntry::kPresent) ? &dense_[column] : nullptr;
    }
    const auto found = sparse_.find(column);
    return found == sparse_.end() ? nullptr : &found->second;
  }

  // The paths after the first.
  std::span<const CacheEntry> More(Column column) const;

  // Prepares for `count` more entries, out of `columns` destinations in all.
  void Reserve(size_t count, size_t columns);
  void Put(Column column, std::span<const CacheEntry> entries);

  template <typename Visit>
  void ForEach(Visit visit) const {
    for (size_t column = 0; column < dense_.size(); ++column) {
      if (dense_[column].Has(CacheEntry::kPresent)) visit(Column(column), dense_[column]);
    }
    for (const auto& [column, entry] : sparse_) visit(column, entry);
  }

  size_t size() const { return size_; }
  size_t bytes() const;

 private:
  std::vector<CacheEntry> dense_;
  absl::flat_hash_map<Column, CacheEntry> sparse_;  // Columns past dense_.
  absl::flat_hash_map<Column, std::vector<CacheEntry>> more_;
  size_t more_bytes_ = 0;
  size_t size_ = 0;
};

}  // namespace ibfab
