#include "daemon/events/reconciler.h"

#include <algorithm>
#include <utility>

namespace ibfab {

// A round that was slow because the SA was away must not hold up the next for long.
constexpr Duration kMaxRest = 10s;

Reconciler::Reconciler(Timeline& timeline, Directory& directory, LinkTracker& links,
                       GroupTracker& groups, Duration interval)
    : timeline_(timeline),
      directory_(directory),
      interval_(interval),
      timer_(timeline, [this] { Start(); }) {
  connections_ = {
      directory.loaded.Connect([&links, &groups] {
        groups.CheckAll();
        links.CheckAll();
      }),
      links.checked_all.Connect([this] { Finish(); }),
  };
}

void Reconciler::Request() {
  if (started_) {
    again_ = true;
  } else {
    timer_.NoLaterThan(std::max(rested_, timeline_.now()));
  }
}

void Reconciler::SetInterval(Duration interval) {
  interval_ = interval;
  if (timer_.armed()) timer_.NoLaterThan(timeline_.now() + interval);
}

void Reconciler::Start() {
  started_ = timeline_.now();
  directory_.Reload();
}

void Reconciler::Finish() {
  ++rounds_;
  const Instant now = timeline_.now();
  const Duration took = now - std::exchange(started_, std::nullopt).value_or(now);
  rested_ = now + std::min(9 * took, kMaxRest);
  timer_.NoLaterThan(now + interval_);
  if (std::exchange(again_, false)) Request();
}

}  // namespace ibfab
