#include "daemon/paths/refresher.h"

namespace ibfab {
namespace {

// How long an expired row stays for callers who accept stale paths.
constexpr Duration kStaleLife = 1h;

}  // namespace

Refresher::Refresher(const FetchContext& context, const PathSettings& settings)
    : context_(context), settings_(settings), timer_(context.timeline, [this] { Next(); }) {
  timer_.Soon();
}

void Refresher::Next() {
  const Instant now = context_.timeline.now();
  const Duration sweep_interval = std::min<Duration>(settings_.max_age / 16, 4s);
  const bool may_ask = context_.sa.health().ok() && context_.routing.settled();
  if (!may_ask) return timer_.After(sweep_interval);
  if (rows_.empty()) {
    rows_ = context_.cache.SweepRows(now - settings_.max_age - kStaleLife);
    if (settings_.background_percent == 0) rows_.clear();
    return timer_.After(sweep_interval);
  }

  for (int looked = 0; looked < 64 && !rows_.empty(); ++looked) {
    batch_ = context_.cache.TakeDue(rows_.back(), now - settings_.max_age, now - DueAge(settings_));
    rows_.pop_back();
    if (batch_.open == 0) continue;
    const Terms terms{.priority = Priority::kBackground, .deadline = now + 5s};
    fetch_.emplace(context_, batch_, FetchTerms{.terms = terms, .began = now}, [this, now] {
      const int share = std::max(settings_.background_percent, 1);
      const Duration rest = (context_.timeline.now() - now) * (100 - share) / share;
      timer_.After(std::min(rest, settings_.max_age));
      fetch_.reset();
      batch_ = {};
    });
    return;
  }
  timer_.After(1ms);
}

}  // namespace ibfab
