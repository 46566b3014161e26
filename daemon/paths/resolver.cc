#include "daemon/paths/resolver.h"

#include "absl/strings/str_cat.h"

namespace ibfab {
namespace {

// About 400 MB of batches.
constexpr size_t kMaxItemsInWork = 1 << 22;
constexpr size_t kMaxOrphans = 4096;
constexpr Duration kOrphanLife = 30s;

// What OpenSM manages in tables, with a margin. Watches are admitted on this assumption.
constexpr double kAssumedSaPathsPerSecond = 200'000;

absl::Status TooMuchWork() {
  return Fail(kQueueFull, "too many path lookups are waiting for the SA; try again later");
}

}  // namespace

struct PathResolver::Lookup {
  Lookup(PathResolver& resolver, size_t items) : resolver(resolver), items(items) {
    resolver.items_in_work_ += items;
  }
  ~Lookup() { resolver.items_in_work_ -= items; }

  PathResolver& resolver;
  size_t items;
  absl::AnyInvocable<void()> done;
  std::optional<Fetch> fetch;
  Connection explanation;
};

struct PathResolver::Orphan {
  PathBatch batch;
  Connection lookup;
};

PathBatch PathResolver::View::NewBatch(const PathQuery& query, Instant now, Duration max_age,
                                       bool allow_stale) const {
  max_age = std::min(max_age, settings.max_age);
  return {.query = query,
          .not_before = now - max_age,
          .no_path_not_before = now - std::min(max_age, settings.no_path_max_age),
          .allow_stale = allow_stale};
}

PathResolver::PathResolver(Timeline& timeline, CurrentPort& port, SaClient& sa,
                           Directory& directory, Routing& routing, const PathSettings& settings)
    : settings_(settings),
      cache_(settings.cache_bytes),
      queries_(timeline, sa, directory, cache_, settings_),
      context_{timeline, port, sa, routing, directory, cache_, queries_, upset_},
      partitions_(timeline, sa, port, directory),
      refresher_(context_, settings_) {
  connections_ = {routing.changed.Connect([this] { Invalidate(); }),
                  port.changed.Connect([this](const LocalPort&) { Invalidate(); }),
                  sa.health_changed.Connect([this] {
                    upset_.Emit();
                    Publish();
                  }),
                  directory.changed.Connect([this](const NodeMap*, const NodeMap&) { Publish(); })};
  queries_.OnRoutingChanged(routing.settled());
  Publish();
}

PathResolver::~PathResolver() = default;

PathResolver::View PathResolver::view() const {
  const std::lock_guard lock(mutex_);
  return view_;
}

Connection PathResolver::WhenSteady(const FetchTerms& terms,
                                    absl::AnyInvocable<void(absl::Status)> done) {
  struct Waiter {
    std::optional<Timer> timer;
    Connection changed;
  };
  auto waiter = std::make_shared<Waiter>();
  waiter->timer.emplace(
      context_.timeline, [this, terms, &self = *waiter, done = std::move(done)]() mutable {
        const Instant enough = view_.nodes ? terms.began + kRerouteWait : kNever;
        const Instant until = std::min(enough, terms.terms.deadline);
        if (!view_.steady && context_.timeline.now() < until) return self.timer->At(until);
        self.changed.reset();
        absl::Status status = view_.nodes ? absl::OkStatus() : context_.sa.health();
        if (!view_.nodes)
          status.Update(Fail(kDeadlinePassed, "the list of nodes has not loaded yet"));
        std::exchange(done, nullptr)(status);
      });
  waiter->changed = changed.Connect([&timer = *waiter->timer] { timer.Soon(); });
  waiter->timer->Soon();
  return waiter;
}

Connection PathResolver::Complete(PathBatch& batch, const FetchTerms& terms,
                                  absl::AnyInvocable<void()> done) {
  if (items_in_work_ + batch.items.size() > kMaxItemsInWork) batch.FailOpenItems(TooMuchWork());
  auto lookup = std::make_shared<Lookup>(*this, batch.items.size());
  lookup->done = std::move(done);
  const auto finish = [this, &batch, &self = *lookup] {
    partitions_.Explain(batch);
    std::exchange(self.done, nullptr)();
  };
  lookup->fetch.emplace(context_, batch, terms, [this, &batch, &self = *lookup, terms, finish] {
    self.explanation = partitions_.Prepare(batch, terms.terms, finish);
    if (!self.explanation) finish();
  });
  return lookup;
}

void PathResolver::CompleteWithoutWaiting(PathBatch& batch, ClientId client) {
  if (batch.allow_stale && !context_.sa.health().ok()) {
    cache_.Read(batch, PathCache::Reading::kStale);
  }
  partitions_.Explain(batch);
  if (batch.open == 0) return;
  if (orphans_.size() >= kMaxOrphans || items_in_work_ + batch.items.size() > kMaxItemsInWork) {
    return batch.FailOpenItems(TooMuchWork());
  }
  const Instant now = context_.timeline.now();
  const auto orphan = orphans_.insert(orphans_.end(), {batch});
  orphan->batch.allow_stale = false;
  orphan->lookup = Complete(
      orphan->batch, {.terms = {.client = client, .deadline = now + kOrphanLife}, .began = now},
      [this, orphan] { orphans_.erase(orphan); });
  batch.FailOpenItems(Fail(kPending, "the lookup has started; ask again"));
}

absl::StatusOr<Connection> PathResolver::ReserveWatch(const PathBatch& batch) {
  absl::flat_hash_map<Gid, size_t> pairs_from;
  for (const PathBatch::Item& item : batch.items) ++pairs_from[item.source.gid];
  const size_t table = batch.query.SuitsTable() ? queries_.TableCost(batch.query) : SIZE_MAX;
  size_t cost = 0;
  for (const auto& [source, pairs] : pairs_from) {
    cost += std::max(pairs, std::min(pairs * kPointCost, table));
  }
  const double rate = std::min<double>(
      kAssumedSaPathsPerSecond * settings_.background_percent / 100, settings_.sa_paths_per_second);
  const auto budget = static_cast<size_t>(
      rate * std::chrono::duration<double>(Refresher::DueAge(settings_)).count());
  if (watch_cost_ + cost > budget) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "cannot keep these ", batch.items.size(), " pairs current: they cost the SA as much as ",
        cost, " path records, and ", budget - std::min(budget, watch_cost_),
        " are left; watch fewer, or raise paths.max_age or paths.background_percent"));
  }
  ++watches_;
  watch_cost_ += cost;
  return Connection(this, [cost](PathResolver* self) {
    --self->watches_;
    self->watch_cost_ -= cost;
  });
}

void PathResolver::Configure(const PathSettings& settings) {
  settings_ = settings;
  cache_.SetLimit(settings.cache_bytes);
  Publish();
}

void PathResolver::Flush() {
  cache_.Clear();
  Invalidate();
}

void PathResolver::Invalidate() {
  cache_.Invalidate();
  partitions_.Forget();
  queries_.OnRoutingChanged(context_.routing.settled());
  upset_.Emit();
  Publish();
}

void PathResolver::Publish() {
  View view{.nodes = context_.directory.Snapshot(),
            .local = context_.port.get().gid,
            .settings = settings_};
  // With the SA away nothing will settle, and stale paths must not wait for that.
  view.steady = view.nodes && (context_.routing.settled() || !context_.sa.health().ok());
  {
    const std::lock_guard lock(mutex_);
    std::swap(view_, view);
  }
  changed.Emit();
}

}  // namespace ibfab
