#include "daemon/paths/cache.h"

#include <algorithm>
#include <mutex>

namespace ibfab {
namespace {

// Destinations and traits are numbered in 16 bits. If the numbers run out, the cache starts afresh.
constexpr size_t kMaxNumbers = 0xffff;

// How many items a reader answers before it lets a waiting writer in.
constexpr size_t kReadChunk = 4096;

Instant AskedAt(const CacheEntry& entry) {
  return Instant(std::chrono::milliseconds(entry.asked_ms()));
}

void Raise(std::atomic<bool>& flag) {
  if (!flag.load(std::memory_order_relaxed)) flag.store(true, std::memory_order_relaxed);
}

}  // namespace

// Holds the lock, and remembers the last row, which is nearly always the next one too.
class PathCache::Reader {
 public:
  Reader(const PathCache& cache, PathBatch& batch, Reading reading)
      : lock_(cache.mutex_), cache_(cache), batch_(batch), reading_(reading) {}

  void Read(PathBatch::Item& item) {
    if (item.state != PathBatch::State::kOpen) return;
    CacheRow::Column column = 0;
    const Row* row = Locate(item, column);
    const CacheEntry* entry = row == nullptr ? nullptr : row->entries.Find(column);
    if (entry == nullptr) return;

    const bool found = entry->dlid != Lid{};
    const Instant asked = AskedAt(*entry);
    const bool stale = row->generation != cache_.generation_ || entry->Has(CacheEntry::kSuspect) ||
                       asked < (found ? batch_.not_before : batch_.no_path_not_before);
    if (stale && (!found || reading_ != Reading::kStale)) return;
    if (found && !(item.source.Fits(entry->slid) && item.destination.Fits(entry->dlid))) return;

    const Path first = Unpack(*entry);
    std::span<const Path> paths(&first, found ? 1 : 0);
    if (found && several_) {
      paths_.assign(1, first);
      for (const CacheEntry& other : row->entries.More(column)) paths_.push_back(Unpack(other));
      paths = paths_;
    }
    batch_.Answer(item, paths, asked);
    item.cached = true;
    item.stale = stale;
    if (reading_ != Reading::kFirst) return;
    entry->MarkRead();
    Raise(row->used);
    Raise(row->wanted);
  }

 private:
  const Row* Locate(const PathBatch::Item& item, CacheRow::Column& column) {
    if (!item.destination.in_tables()) {
      return Find(PathKey::Point(batch_.query, item.source, item.destination));
    }
    if (source_ == nullptr || source_->gid != item.source.gid ||
        source_->pinned_lid() != item.source.pinned_lid()) {
      source_ = &item.source;
      row_ = Find(PathKey::Table(batch_.query, item.source));
    }
    if (row_ == nullptr) return nullptr;
    const auto found = cache_.columns_.find(item.destination.gid);
    if (found == cache_.columns_.end()) return nullptr;
    column = found->second;
    return row_;
  }

  const Row* Find(const PathKey& key) const {
    const auto found = cache_.rows_.find(key);
    return found == cache_.rows_.end() ? nullptr : &*found->second;
  }

  Path Unpack(const CacheEntry& entry) const {
    return {entry.slid, entry.dlid, cache_.traits_[entry.traits]};
  }

  std::shared_lock<std::shared_mutex> lock_;
  const PathCache& cache_;
  PathBatch& batch_;
  const Reading reading_;
  const bool several_ = batch_.query.max_paths() > 1;
  const Endpoint* source_ = nullptr;
  const Row* row_ = nullptr;
  std::vector<Path> paths_;
};

size_t PathCache::Row::bytes() const {
  constexpr size_t kLinksAndIndex = 32 + 2 * sizeof(PathKey);
  return sizeof(Row) + kLinksAndIndex + entries.bytes();
}

void PathCache::Read(PathBatch& batch, Reading reading) const {
  const size_t open = batch.open;
  for (size_t start = 0; start < batch.items.size(); start += kReadChunk) {
    Reader reader(*this, batch, reading);
    const size_t end = std::min(start + kReadChunk, batch.items.size());
    for (size_t i = start; i < end; ++i) reader.Read(batch.items[i]);
  }
  if (reading != Reading::kFirst) return;
  hits_.fetch_add(open - batch.open, std::memory_order_relaxed);
  misses_.fetch_add(batch.open, std::memory_order_relaxed);
}

void PathCache::Read(PathBatch& batch, std::span<const uint32_t> indices) const {
  Reader reader(*this, batch, Reading::kAgain);
  for (const uint32_t index : indices) reader.Read(batch.items[index]);
}

size_t PathCache::ReadUntilMiss(PathBatch& batch, std::span<const uint32_t> indices) const {
  Reader reader(*this, batch, Reading::kAgain);
  const auto misses = [&](uint32_t index) {
    reader.Read(batch.items[index]);
    return batch.items[index].state == PathBatch::State::kOpen;
  };
  return std::ranges::find_if(indices, misses) - indices.begin();
}

void PathCache::Store(const PathKey& key, std::span<const PathAnswer> answers, Instant asked) {
  const std::lock_guard lock(mutex_);
  const auto is_new = [this](const PathAnswer& a) { return !columns_.contains(a.destination); };
  if (destinations_.size() + answers.size() > kMaxNumbers &&
      destinations_.size() + std::count_if(answers.begin(), answers.end(), is_new) > kMaxNumbers) {
    return ClearLocked();
  }
  std::vector<CacheRow::Column> columns(answers.size());
  for (size_t i = 0; i < answers.size() && !key.point; ++i) {
    const auto [slot, added] = columns_.try_emplace(answers[i].destination, destinations_.size());
    if (added) destinations_.push_back(answers[i].destination);
    columns[i] = slot->second;
  }

  Row& row = *RowFor(key);
  const size_t bytes = row.bytes();
  const size_t size = row.entries.size();
  if (std::exchange(row.generation, generation_) != generation_) {
    row.entries.ForEach([](auto, const CacheEntry& entry) { entry.flags |= CacheEntry::kSuspect; });
  }
  row.entries.Reserve(answers.size(), key.point ? 1 : destinations_.size());
  row.newest = std::max(row.newest, asked);
  row.due_from = std::min(row.due_from, asked);

  const auto asked_ms = std::chrono::floor<std::chrono::milliseconds>(asked.time_since_epoch());
  const CacheEntry blank{.traits = Intern({}),
                         .flags = CacheEntry::kPresent,
                         .asked_high = static_cast<uint8_t>(asked_ms.count() >> 32),
                         .asked_low = static_cast<uint32_t>(asked_ms.count())};
  std::vector<CacheEntry> entries;
  uint16_t traits = blank.traits;
  for (size_t i = 0; i < answers.size(); ++i) {
    const CacheEntry* old = row.entries.Find(columns[i]);
    if (old != nullptr && old->asked_ms() > blank.asked_ms()) continue;
    entries.assign(std::max<size_t>(answers[i].paths.size(), 1), blank);
    for (size_t rank = 0; rank < answers[i].paths.size(); ++rank) {
      const Path& path = answers[i].paths[rank];
      if (traits_[traits] != path.traits) traits = Intern(path.traits);
      if (traits_.size() >= kMaxNumbers) return ClearLocked();
      entries[rank].slid = path.slid;
      entries[rank].dlid = path.dlid;
      entries[rank].traits = traits;
    }
    row.entries.Put(columns[i], entries);
  }
  paths_ += row.entries.size() - size;
  (row.proven ? proven_bytes_ : probation_bytes_) += row.bytes() - bytes;
  Evict();
}

PathCache::Rows::iterator PathCache::RowFor(const PathKey& key) {
  const auto [slot, added] = rows_.try_emplace(key);
  if (added) {
    slot->second = probation_.emplace(probation_.end(), key);
    probation_bytes_ += slot->second->bytes();
  }
  return slot->second;
}

uint16_t PathCache::Intern(const PathTraits& traits) {
  const auto [slot, added] = trait_numbers_.try_emplace(traits, traits_.size());
  if (added) traits_.push_back(traits);
  return slot->second;
}

void PathCache::Evict() {
  while (probation_bytes_ + proven_bytes_ > max_bytes_) {
    Rows& from = probation_bytes_ > max_bytes_ / 10 || proven_.empty() ? probation_ : proven_;
    const auto row = from.begin();
    if (!row->used.exchange(false)) {
      ++evicted_rows_;
      Erase(row);
      continue;
    }
    if (!std::exchange(row->proven, true)) {
      probation_bytes_ -= row->bytes();
      proven_bytes_ += row->bytes();
    }
    proven_.splice(proven_.end(), from, row);
  }
}

void PathCache::Erase(Rows::iterator row) {
  paths_ -= row->entries.size();
  (row->proven ? proven_bytes_ : probation_bytes_) -= row->bytes();
  rows_.erase(row->key);
  (row->proven ? proven_ : probation_).erase(row);
}

void PathCache::Invalidate() {
  const std::lock_guard lock(mutex_);
  ++generation_;
}

void PathCache::Clear() {
  const std::lock_guard lock(mutex_);
  ClearLocked();
}

void PathCache::ClearLocked() {
  rows_.clear();
  probation_.clear();
  proven_.clear();
  columns_.clear();
  destinations_.clear();
  trait_numbers_.clear();
  traits_.clear();
  probation_bytes_ = proven_bytes_ = paths_ = 0;
}

void PathCache::SetLimit(size_t max_bytes) {
  const std::lock_guard lock(mutex_);
  max_bytes_ = max_bytes;
  Evict();
}

std::vector<PathKey> PathCache::SweepRows(Instant useless_before) {
  std::vector<PathKey> wanted;
  for (Rows* rows : {&proven_, &probation_}) {
    for (auto next = rows->begin(); next != rows->end();) {
      const auto row = next++;
      if (row->newest < useless_before) {
        const std::lock_guard lock(mutex_);
        Erase(row);
      } else if (row->wanted && row->generation == generation_) {
        wanted.push_back(row->key);
      }
    }
  }
  return wanted;
}

PathBatch PathCache::TakeDue(const PathKey& key, Instant from, Instant to) {
  PathBatch batch{.query = key.query, .not_before = to, .no_path_not_before = to};
  const auto found = rows_.find(key);
  if (found == rows_.end() || found->second->due_from >= to) return batch;

  const std::lock_guard lock(mutex_);
  Row& row = *found->second;
  row.due_from = kNever;
  row.wanted = false;
  const Endpoint source{key.source, key.slid, key.slid != Lid{}, /*known=*/true};
  row.entries.ForEach([&](CacheRow::Column column, const CacheEntry& entry) {
    const Instant asked = AskedAt(entry);
    if (asked < from || entry.Has(CacheEntry::kSuspect)) return;
    row.due_from = std::min(row.due_from, asked);
    if (!entry.Has(CacheEntry::kRead)) return;
    if (asked >= to) return Raise(row.wanted);
    entry.flags &= ~CacheEntry::kRead;
    batch.Add({source}, {key.point ? Endpoint{key.destination, key.dlid, key.dlid != Lid{}}
                                   : Endpoint{.gid = destinations_[column], .known = true}});
  });
  return batch;
}

PathCache::Stats PathCache::stats() const {
  return {.paths = paths_,
          .rows = rows_.size(),
          .bytes = probation_bytes_ + proven_bytes_,
          .hits = hits_,
          .misses = misses_,
          .evicted_rows = evicted_rows_,
          .invalidations = generation_};
}

uint64_t PathCache::CountFresh(Instant not_before) const {
  uint64_t count = 0;
  for (const auto& [key, row] : rows_) {
    if (row->generation != generation_ || row->newest < not_before) continue;
    row->entries.ForEach([&](auto, const CacheEntry& entry) {
      count += !entry.Has(CacheEntry::kSuspect) && AskedAt(entry) >= not_before ? 1 : 0;
    });
  }
  return count;
}

}  // namespace ibfab
