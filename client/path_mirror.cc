#include "client/path_mirror.h"

#include "client/convert.h"

namespace ibfab {
namespace {

Instant Now() { return std::chrono::steady_clock::now(); }

}  // namespace

PathMirror::PathMirror(Client& client, const v1::WatchPathsRequest& request, Duration grace)
    : grace_(grace), watch_(client, request, {.on_connection = [this](const absl::Status& status) {
                              const absl::MutexLock lock(&mutex_);
                              if (!status.ok()) good_until_ = std::min(good_until_, Now() + grace_);
                            }}) {
  for (const v1::PathPair& pair : request.pairs()) names_source_.push_back(pair.has_source());
  thread_ = std::thread([this] { Follow(); });
}

PathMirror::~PathMirror() {
  watch_.Cancel();
  thread_.join();
}

absl::Status PathMirror::WaitUntilSynced(Duration timeout) const {
  const absl::MutexLock lock(&mutex_);
  if (mutex_.AwaitWithTimeout(absl::Condition(&settled_), absl::FromChrono(timeout))) return ended_;
  return absl::DeadlineExceededError("the daemon has not sent all the paths yet");
}

absl::StatusOr<v1::PathResult> PathMirror::Find(Guid source, Guid destination) const {
  const absl::ReaderMutexLock lock(&mutex_);
  if (!ended_.ok()) return ended_;
  if (Now() >= good_until_) return Fail(kMirrorBehind, "the mirror is not hearing from the daemon");
  const auto found = paths_.find({source, destination});
  if (found == paths_.end()) return Fail(kNotMirrored, "the mirror does not hold this pair");
  const v1::PathResult& path = found->second;
  if (path.has_error()) return FromProto(path.error());
  if (path.stale()) return Fail(kMirrorBehind, "the path has expired, and the SA is away");
  return path;
}

void PathMirror::Follow() {
  // A new snapshot is gathered aside, so that readers never see half of one.
  std::optional<Paths> snapshot(std::in_place);
  for (v1::WatchPathsResponse response; watch_.Read(&response);) {
    if (response.has_gap()) snapshot.emplace();
    if (snapshot && response.has_updates()) Apply(*response.mutable_updates(), *snapshot);
    if (snapshot && !response.has_synced()) continue;

    const absl::MutexLock lock(&mutex_);
    if (snapshot) paths_ = *std::exchange(snapshot, std::nullopt);
    if (response.has_updates()) Apply(*response.mutable_updates(), paths_);
    good_until_ = Now() + kWatchHeartbeat + grace_;
    settled_ = true;
  }
  const absl::MutexLock lock(&mutex_);
  ended_ = watch_.status();
  settled_ = true;
}

void PathMirror::Apply(v1::PathUpdates& updates, Paths& paths) const {
  for (v1::PathResult& path : *updates.mutable_results()) {
    if (path.rank() != 0 || path.dgid_guid() == 0 || path.pair() >= names_source_.size()) continue;
    const Guid source{names_source_[path.pair()] ? path.sgid_guid() : 0};
    path.clear_source();
    path.clear_destination();
    paths[{source, Guid{path.dgid_guid()}}] = path;
  }
}

}  // namespace ibfab
