#pragma once

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "common/error.h"
#include "common/time.h"
#include "daemon/directory/target.h"
#include "daemon/paths/path.h"

namespace ibfab {

inline constexpr Reason kNoPath{"no_path", absl::StatusCode::kNotFound};
inline constexpr Reason kNoSharedPartition{"no_shared_partition", absl::StatusCode::kNotFound};
inline constexpr Reason kPending{"pending", absl::StatusCode::kUnavailable};
inline constexpr Reason kRerouting{"rerouting", absl::StatusCode::kUnavailable};

// One port that a target stands for, or why it stands for none.
struct PathEnd {
  static PathEnd Of(const Match& match);

  Endpoint endpoint;
  absl::Status status;
};

// Pairs that are looked up together, and their answers as they come. One thread uses it at a time.
struct PathBatch {
  enum class State : uint8_t { kOpen, kFound, kNoPath, kFailed };

  struct Item {
    Endpoint source;
    Endpoint destination;
    Path path;          // The first.
    uint32_t more = 0;  // Where the others start in `more_paths`.
    uint8_t count = 0;  // How many there are in all.
    State state = State::kOpen;
    bool cached = false;
    bool stale = false;
    Instant asked;
    absl::Status error;  // For kFailed, and for kNoPath once it has been explained.
  };

  void Add(const PathEnd& source, const PathEnd& destination) {
    Item& item = items.emplace_back();
    item.source = source.endpoint;
    item.destination = destination.endpoint;
    ++open;
    if (!source.status.ok() || !destination.status.ok()) {
      Fail(item, source.status.ok() ? destination.status : source.status);
    }
  }

  // These close an open item. No `paths` means that the SA knows none.
  void Answer(Item& item, std::span<const Path> paths, Instant asked) {
    --open;
    item.asked = asked;
    item.count = paths.size();
    item.state = paths.empty() ? State::kNoPath : State::kFound;
    if (paths.empty()) {
      ++unexplained;
      return;
    }
    item.path = paths[0];
    if (paths.size() == 1) return;
    item.more = more_paths.size();
    more_paths.insert(more_paths.end(), paths.begin() + 1, paths.end());
  }
  void Fail(Item& item, absl::Status why);
  void FailOpenItems(const absl::Status& why);

  const Path& PathOf(const Item& item, size_t rank) const {
    return rank == 0 ? item.path : more_paths[item.more + rank - 1];
  }
  bool complete() const { return open == 0 && unexplained == 0; }

  PathQuery query;
  Instant not_before;  // An answer must have been asked for at this time or later.
  Instant no_path_not_before;
  bool allow_stale = false;

  std::vector<Item> items;
  std::vector<Path> more_paths;
  size_t open = 0;
  size_t unexplained = 0;  // Items with no path and no error yet.
};

}  // namespace ibfab
