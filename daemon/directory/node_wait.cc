#include "daemon/directory/node_wait.h"

#include <utility>

namespace ibfab {

NodeWait::NodeWait(Timeline& timeline, Directory& directory, SaClient& sa, Instant deadline,
                   Done done)
    : directory_(directory),
      sa_(sa),
      deadline_(deadline),
      done_(std::move(done)),
      timer_(timeline, [this, &timeline] { Check(timeline.now()); }),
      loaded_(directory.changed.Connect([this](const NodeMap*, const NodeMap&) { timer_.Soon(); })),
      health_changed_(sa.health_changed.Connect([this] { timer_.Soon(); })) {
  timer_.Soon();
}

void NodeWait::Check(Instant now) {
  std::shared_ptr<const NodeMap> nodes = directory_.Snapshot();
  const absl::Status health = sa_.health();
  const bool may_come = health.ok() || Is(health, kSaNotAnswering);
  if (nodes == nullptr && may_come && now < deadline_) return timer_.At(deadline_);

  loaded_ = health_changed_ = nullptr;
  Done done = std::move(done_);
  if (nodes != nullptr) return done(std::move(nodes));
  done(health.ok() ? Fail(kDeadlinePassed, "the list of nodes is still coming from the SA")
                   : health);
}

}  // namespace ibfab
