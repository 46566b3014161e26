#pragma once

#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "client/watch.h"
#include "common/error.h"
#include "common/ids.h"
#include "ibfab/v1/paths.pb.h"

namespace ibfab {

inline constexpr Reason kNotMirrored{"not_mirrored", absl::StatusCode::kNotFound};
inline constexpr Reason kMirrorBehind{"mirror_behind", absl::StatusCode::kUnavailable};

// A set of paths in this process's memory, which a path watch keeps current. It decides nothing
// itself: it holds what the daemon last said, and stops answering once that may be out of date.
//
// Thread-safe. It must not outlive `client`.
class PathMirror {
 public:
  // `grace` is how long it goes on answering after its stream breaks. A stream that only falls
  // silent counts as broken from when its next heartbeat was due.
  PathMirror(Client& client, const v1::WatchPathsRequest& request, Duration grace = 5s);
  ~PathMirror();

  // Returns once the first snapshot is in, the daemon has refused the watch, or time is up.
  absl::Status WaitUntilSynced(Duration timeout) const;

  // The best path of a pair, by port GUIDs; without `source`, of a pair that named none. Fails with
  // the pair's own error, with kNotMirrored, or with kMirrorBehind while the daemon or the SA is
  // away. `age_ms` is as it was when the daemon last spoke of the pair.
  absl::StatusOr<v1::PathResult> Find(Guid destination) const { return Find(Guid{}, destination); }
  absl::StatusOr<v1::PathResult> Find(Guid source, Guid destination) const;

 private:
  using Paths = absl::flat_hash_map<std::pair<Guid, Guid>, v1::PathResult>;

  void Follow();
  void Apply(v1::PathUpdates& updates, Paths& paths) const;

  const Duration grace_;
  std::vector<bool> names_source_;  // By pair.
  mutable absl::Mutex mutex_;
  Paths paths_;
  Instant good_until_;
  bool settled_ = false;  // Synced once, or ended.
  absl::Status ended_;
  Watch watch_;
  std::thread thread_;
};

}  // namespace ibfab
