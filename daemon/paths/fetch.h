#pragma once

#include <deque>
#include <list>
#include <memory>

#include "absl/container/inlined_vector.h"
#include "daemon/events/routing.h"
#include "daemon/paths/path_queries.h"

namespace ibfab {

// How long a lookup waits for the SM to reroute. After that it asks anyway, so that a link that
// flaps for ever does not stop all lookups, and the answer is not kept.
inline constexpr Duration kRerouteWait = 3s;

struct FetchTerms {
  Terms terms;
  Duration patience{};  // If not zero, each answer puts the deadline this far ahead.
  Instant began;        // When the caller began to wait.
};

// What a fetch works with.
struct FetchContext {
  Timeline& timeline;
  CurrentPort& port;
  SaClient& sa;
  Routing& routing;
  Directory& directory;
  PathCache& cache;
  PathQueries& queries;
  Signal<>& upset;  // The routing, the SA's health or the local port has changed.
};

// The planner. It closes the open items of one batch with the least work for the SA: what another
// caller has fetched or is fetching, else one table for a source with many destinations, else point
// queries. It waits while the SA is away or the SM reroutes, and plans again after any upset.
//
// Use on the fabric's loop only. Destroying it cancels it, which `done` may do.
class Fetch {
 public:
  // `batch` must outlive it. `done` runs once, in a later turn.
  Fetch(const FetchContext& context, PathBatch& batch, const FetchTerms& terms,
        absl::AnyInvocable<void()> done);

 private:
  using Indices = absl::InlinedVector<uint32_t, 2>;

  // Items that have one source.
  struct Task {
    Indices items;
    bool try_table = false;
    size_t next = 0;  // The first that has no point query yet.
  };
  struct Wait {
    std::shared_ptr<PathQueries::Query> query;
    Connection connection;
    Indices items;
    bool table;
  };

  void Step();
  Instant Advance();
  void Plan();
  void StartTable(Task& task);
  void StartPoint(Task& task);
  void Await(std::shared_ptr<PathQueries::Query> query, Indices items, bool table);
  void OnReply(std::list<Wait>::iterator wait, const absl::StatusOr<PathReply>& reply);
  void Answer(PathBatch::Item& item, const PathReply& reply);
  void Restart();
  bool HeldByRerouting() const;
  absl::Status WhyUnanswered() const;

  const FetchContext& context_;
  PathBatch& batch_;
  FetchTerms terms_;
  absl::AnyInvocable<void()> done_;
  bool planned_ = false;
  std::deque<Task> tasks_;
  std::list<Wait> waits_;
  size_t tables_ = 0;  // Among the waits.
  Instant resume_at_;
  Timer timer_;
  Connection upset_;
};

}  // namespace ibfab
