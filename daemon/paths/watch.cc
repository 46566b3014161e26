#include "daemon/paths/watch.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"

namespace ibfab {
namespace {

// How long a look waits for a silent SA before the reader is told.
constexpr Duration kPatience = 10s;

bool SameAnswer(const PathBatch& old_batch, const PathBatch::Item& old, const PathBatch& batch,
                const PathBatch::Item& item) {
  if (old.count != item.count || old.stale != item.stale || old.source.gid != item.source.gid) {
    return false;
  }
  for (size_t rank = 0; rank < item.count; ++rank) {
    if (old_batch.PathOf(old, rank) != batch.PathOf(item, rank)) return false;
  }
  return old.error == item.error;
}

// Whether the port is on the fabric may have changed since it was first seen.
PathEnd AsOfNow(const PathEnd& end, const PathResolver::View& view) {
  if (end.endpoint.local) return view.Local();
  if (!end.status.ok()) return end;
  const Port* port = view.nodes->ByPortGuid(end.endpoint.gid.guid);
  PathEnd now = end;
  if (port == nullptr && end.endpoint.known) {
    now.status = Fail(kUnknownTarget, "the port has left the fabric");
  }
  now.endpoint.known = port != nullptr && port->gid == end.endpoint.gid;
  // Under LMC, keep to the same one of the port's LIDs.
  now.endpoint.lid = now.endpoint.pinned && port != nullptr
                         ? Lid(Raw(port->lid) + Raw(end.endpoint.lid) % (1 << port->lmc))
                         : Lid{};
  return now;
}

}  // namespace

PathWatch::PathWatch(Timeline& timeline, PathResolver& resolver, std::vector<Pair> pairs,
                     PathQuery query, ClientId client, absl::AnyInvocable<void()> on_news)
    : timeline_(timeline),
      resolver_(resolver),
      pairs_(std::move(pairs)),
      query_(query),
      client_(client),
      on_news_(std::move(on_news)),
      sides_(pairs_.size()),
      timer_(timeline,
             [this] {
               step_ = resolver_.WhenSteady({.began = timeline_.now()},
                                            [this](const absl::Status&) { Look(); });
             }),
      resolver_changed_(resolver.changed.Connect([this] {
        look_again_ = true;
        if (!step_) timer_.Soon();
      })) {
  timer_.Soon();
}

PathWatch::Change PathWatch::TakeChange() {
  const uint32_t index = changed_.front();
  changed_.pop_front();
  Watched& watched = watched_[index];
  watched.changed = false;
  return {watched.pair, ends_[watched.source], ends_[watched.destination], current_,
          current_.items[index]};
}

void PathWatch::Look() {
  look_again_ = false;
  const Instant now = timeline_.now();
  const PathResolver::View view = resolver_.view();
  const size_t before = watched_.size();
  status_ = AddNewPairs(view);

  next_ = view.NewBatch(query_, now, Duration::max(), /*allow_stale=*/true);
  next_.no_path_not_before = next_.not_before;  // A path that comes back is a change of routing.
  std::vector<PathEnd> ends;
  ends.reserve(ends_.size());
  for (const End& end : ends_) ends.push_back(AsOfNow(end.end, view));
  next_.items.reserve(watched_.size());
  for (const Watched& pair : watched_) next_.Add(ends[pair.source], ends[pair.destination]);

  if (status_.ok() && watched_.size() > before) {
    reservation_.reset();
    absl::StatusOr<Connection> reservation = resolver_.ReserveWatch(next_);
    status_ = reservation.status();
    reservation_ = std::move(reservation).value_or(nullptr);
  }
  if (!status_.ok()) {
    resolver_changed_.reset();
    return on_news_();
  }

  // Reading marks the paths as wanted, so the cache refreshes them before they expire.
  resolver_.Read(next_);
  const Terms terms{.client = client_, .priority = Priority::kBulk, .deadline = now + kPatience};
  step_ = resolver_.Complete(next_, {terms, kPatience, now}, [this] { OnLooked(); });
}

absl::Status PathWatch::AddNewPairs(const PathResolver::View& view) {
  if (std::exchange(expanded_with_, view.nodes) == view.nodes) return absl::OkStatus();
  for (uint32_t pair = 0; pair < pairs_.size(); ++pair) {
    auto& [sources, destinations] = sides_[pair];
    const size_t old_sources = sources.size();
    const size_t old_destinations = destinations.size();
    sources = EndsOf(pairs_[pair].source, view, std::move(sources));
    destinations = EndsOf(pairs_[pair].destination, view, std::move(destinations));
    const size_t added = sources.size() * destinations.size() - old_sources * old_destinations;
    if (watched_.size() + added > kMaxPairs) {
      return absl::ResourceExhaustedError(
          absl::StrCat("a watch may hold at most ", kMaxPairs, " pairs"));
    }
    for (size_t s = 0; s < sources.size(); ++s) {
      for (size_t d = s < old_sources ? old_destinations : 0; d < destinations.size(); ++d) {
        watched_.push_back({pair, sources[s], destinations[d]});
      }
    }
  }
  return absl::OkStatus();
}

// `known`, and after them the ports that have come to fit the target. What fits nothing is told
// once, in the snapshot.
std::vector<uint32_t> PathWatch::EndsOf(const std::optional<Target>& target,
                                        const PathResolver::View& view,
                                        std::vector<uint32_t> known) {
  const auto add = [&](End end) {
    known.push_back(ends_.size());
    ends_.push_back(std::move(end));
  };
  const bool first = known.empty();
  if (!target) {
    const Port* port = view.nodes->ByPortGuid(view.local.guid);
    if (first) add({view.Local(), "", port != nullptr ? port->name : ""});
    return known;
  }
  const auto identity = [](const Endpoint& end) { return std::pair(end.gid, end.pinned_lid()); };
  absl::flat_hash_set<std::pair<Gid, Lid>> seen;
  for (const uint32_t index : known) seen.insert(identity(ends_[index].end.endpoint));
  Expand(*target, view.nodes.get(), [&](Match& match) {
    PathEnd end = PathEnd::Of(match);
    if (end.status.ok() ? !seen.insert(identity(end.endpoint)).second : !first) return;
    add({std::move(end), std::move(match.label), match.port != nullptr ? match.port->name : ""});
  });
  return known;
}

void PathWatch::OnLooked() {
  for (uint32_t i = 0; i < watched_.size(); ++i) {
    const bool same =
        i < current_.items.size() && SameAnswer(current_, current_.items[i], next_, next_.items[i]);
    if (!same && !std::exchange(watched_[i].changed, true)) changed_.push_back(i);
  }
  step_.reset();
  current_ = std::exchange(next_, {});
  started_ = true;
  timer_.After(look_again_ ? Duration(10ms) : resolver_.settings().max_age / 8);
  on_news_();
}

}  // namespace ibfab
