#include "daemon/paths/cache_row.h"

namespace ibfab {
namespace {

template <typename Map>
size_t BytesOf(const Map& map) {
  return map.capacity() * (sizeof(typename Map::value_type) + 1);
}

size_t BytesOf(const std::vector<CacheEntry>& entries) {
  constexpr size_t kHeapOverhead = 16;
  return entries.capacity() == 0 ? 0 : entries.capacity() * sizeof(CacheEntry) + kHeapOverhead;
}

}  // namespace

std::span<const CacheEntry> CacheRow::More(Column column) const {
  const auto found = more_.find(column);
  return found == more_.end() ? std::span<const CacheEntry>() : found->second;
}

void CacheRow::Reserve(size_t count, size_t columns) {
  if (columns <= dense_.size() || (sparse_.size() + count) * 2 < columns - dense_.size()) return;
  dense_.reserve(columns);
  dense_.resize(columns);
  for (const auto& [column, entry] : sparse_) dense_[column] = entry;
  sparse_ = decltype(sparse_)();
}

void CacheRow::Put(Column column, std::span<const CacheEntry> entries) {
  CacheEntry& first = column < dense_.size() ? dense_[column] : sparse_[column];
  if (!first.Has(CacheEntry::kPresent)) ++size_;
  first = entries[0];
  if (entries.size() == 1 && !more_.contains(column)) return;
  std::vector<CacheEntry>& more = more_[column];
  more_bytes_ -= BytesOf(more);
  more.assign(entries.begin() + 1, entries.end());
  more_bytes_ += BytesOf(more);
}

size_t CacheRow::bytes() const {
  return BytesOf(dense_) + BytesOf(sparse_) + BytesOf(more_) + more_bytes_;
}

}  // namespace ibfab
