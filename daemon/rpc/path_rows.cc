#include "daemon/rpc/path_rows.h"

#include "absl/container/flat_hash_map.h"
#include "daemon/rpc/path_convert.h"

namespace ibfab::rpc {
namespace {

using Item = PathBatch::Item;

// Numbers the kinds of path in one part of a row.
class Kinds {
 public:
  Kinds(const PathBatch& batch, Instant now, v1::PathRow& row)
      : batch_(batch), now_(now), row_(row) {}

  uint32_t NumberOf(const Item& item, size_t rank) {
    if (rank == 0 && last_ != nullptr && IsLikeLast(item)) return last_number_;
    const Path& path = batch_.PathOf(item, rank);
    const auto [slot, added] =
        numbers_.try_emplace({item.source.gid, path.slid, path.traits, AgeMs(item, now_), rank,
                              item.cached, item.stale, item.error.message()},
                             row_.kinds_size());
    if (added) KindToProto(batch_, item, rank, now_, *row_.add_kinds());
    if (rank == 0) {
      last_ = &item;
      last_number_ = slot->second;
    }
    return slot->second;
  }

 private:
  using Key = std::tuple<Gid, Lid, PathTraits, uint32_t, size_t, bool, bool, absl::string_view>;

  bool IsLikeLast(const Item& item) const {
    return item.asked == last_->asked && item.path.traits == last_->path.traits &&
           item.path.slid == last_->path.slid && item.cached == last_->cached &&
           item.stale == last_->stale && item.source.gid == last_->source.gid &&
           item.error == last_->error;
  }

  const PathBatch& batch_;
  Instant now_;
  v1::PathRow& row_;
  absl::flat_hash_map<Key, uint32_t> numbers_;
  const Item* last_ = nullptr;
  uint32_t last_number_ = 0;
};

}  // namespace

void EncodeRow(const PathBatch& batch, std::span<const Item> items, uint32_t source,
               absl::FunctionRef<v1::PathRow*()> next_part) {
  const Instant now = std::chrono::steady_clock::now();
  const size_t max_paths = batch.query.max_paths();
  const size_t part_size = kMaxRowPart / max_paths;
  for (size_t start = 0; start < items.size(); start += part_size) {
    const size_t end = std::min(start + part_size, items.size());
    v1::PathRow& row = *next_part();
    row.set_source(source);
    row.mutable_kind_of()->Reserve(end - start);
    row.mutable_dlids()->Reserve(end - start);
    Kinds kinds(batch, now, row);
    for (size_t i = start; i < end; ++i) {
      for (size_t rank = 0; rank < ResultCount(items[i]); ++rank) {
        row.add_kind_of(kinds.NumberOf(items[i], rank));
        row.add_dlids(Raw(batch.PathOf(items[i], rank).dlid));
        if (start > 0 || max_paths > 1) row.add_destination_of(i);
      }
    }
  }
}

}  // namespace ibfab::rpc
