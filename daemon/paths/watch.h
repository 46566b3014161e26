#pragma once

#include <deque>
#include <string>
#include <vector>

#include "daemon/paths/resolver.h"

namespace ibfab {

// Keeps a set of paths current, and remembers which of them its reader has not been told. It holds
// state and no history, so a slow reader costs nothing but the changes that were overtaken.
//
// Use on the fabric's loop only.
class PathWatch {
 public:
  static constexpr size_t kMaxPairs = 1 << 19;

  struct Pair {
    std::optional<Target> source;  // Nothing for the local port.
    Target destination;
  };

  // One end of the watched pairs, as it was when it was first seen.
  struct End {
    PathEnd end;
    std::string label;  // Match::label.
    std::string name;
  };

  struct Change {
    uint32_t pair;  // Which Pair it comes from.
    const End& source;
    const End& destination;
    const PathBatch& batch;
    const PathBatch::Item& item;
  };

  // `on_news` runs in a later turn whenever status() or has_changes() may have changed.
  PathWatch(Timeline& timeline, PathResolver& resolver, std::vector<Pair> pairs, PathQuery query,
            ClientId client, absl::AnyInvocable<void()> on_news);

  // Not OK once the watch has ended because it is too large.
  const absl::Status& status() const { return status_; }

  // Whether every pair has been looked up. The first changes are the snapshot.
  bool started() const { return started_; }
  bool has_changes() const { return !changed_.empty(); }
  Change TakeChange();  // Valid until the loop's next turn.

 private:
  struct Watched {
    uint32_t pair;
    uint32_t source;  // Into ends_.
    uint32_t destination;
    bool changed = false;
  };

  void Look();
  absl::Status AddNewPairs(const PathResolver::View& view);
  std::vector<uint32_t> EndsOf(const std::optional<Target>& target, const PathResolver::View& view,
                               std::vector<uint32_t> known);
  void OnLooked();

  Timeline& timeline_;
  PathResolver& resolver_;
  const std::vector<Pair> pairs_;
  const PathQuery query_;
  const ClientId client_;
  absl::AnyInvocable<void()> on_news_;

  std::shared_ptr<const NodeMap> expanded_with_;
  std::vector<End> ends_;
  std::vector<std::array<std::vector<uint32_t>, 2>> sides_;  // For each Pair.
  std::vector<Watched> watched_;
  PathBatch current_;  // In step with watched_, as is next_.
  PathBatch next_;
  std::deque<uint32_t> changed_;
  absl::Status status_;
  bool started_ = false;
  bool look_again_ = false;
  Connection reservation_;
  Connection step_;
  Timer timer_;
  Connection resolver_changed_;
};

}  // namespace ibfab
