#include "daemon/paths/fetch.h"

#include <algorithm>

namespace ibfab {
namespace {

// Enough to keep the scheduler's windows full. The rest stay here, where another caller's answers
// can still make them needless.
constexpr size_t kMaxWaits = 32;
constexpr size_t kMaxTables = 6;

// A call with more misses than this yields to smaller ones.
constexpr size_t kInteractiveMisses = 16;

// A large call that finds another asking for the same pairs lets it get ahead, as reading its
// answers from the cache costs far less than sharing each query.
constexpr Duration kFollowPause = 1ms;

using State = PathBatch::State;

}  // namespace

Fetch::Fetch(const FetchContext& context, PathBatch& batch, const FetchTerms& terms,
             absl::AnyInvocable<void()> done)
    : context_(context),
      batch_(batch),
      terms_(terms),
      done_(std::move(done)),
      timer_(context.timeline, [this] { Step(); }),
      upset_(context.upset.Connect([this] {
        // One that has waited long enough keeps its queries, or it might never finish.
        const bool overdue = context_.timeline.now() >= terms_.began + kRerouteWait;
        if (!overdue || !context_.sa.health().ok() || waits_.empty()) Restart();
      })) {
  if (batch.open > kInteractiveMisses) {
    terms_.terms.priority = std::max(terms_.terms.priority, Priority::kBulk);
  }
  const Instant next = Advance();
  timer_.At(batch_.open == 0 ? context.timeline.now() : std::min(next, terms_.terms.deadline));
}

void Fetch::Step() {
  const bool late = context_.timeline.now() >= terms_.terms.deadline;
  const Instant next = late ? kNever : Advance();
  if (batch_.open > 0 && !late) return timer_.At(std::min(next, terms_.terms.deadline));

  if (batch_.open > 0 && batch_.allow_stale) {
    context_.cache.Read(batch_, PathCache::Reading::kStale);
  }
  if (batch_.open > 0) batch_.FailOpenItems(WhyUnanswered());
  waits_.clear();
  upset_.reset();
  std::exchange(done_, nullptr)();
}

// Starts what it can. Returns when to try again if no reply or upset comes first.
Instant Fetch::Advance() {
  const Instant now = context_.timeline.now();
  if (!context_.sa.health().ok()) {
    if (batch_.allow_stale) context_.cache.Read(batch_, PathCache::Reading::kStale);
    return kNever;
  }
  if (HeldByRerouting()) return terms_.began + kRerouteWait;
  if (now < resume_at_) return resume_at_;
  if (!std::exchange(planned_, true)) Plan();

  while (!tasks_.empty() && waits_.size() < kMaxWaits && tables_ < kMaxTables) {
    const Instant start = std::max(resume_at_, context_.queries.next_start());
    if (start > now) return start;
    Task& task = tasks_.front();
    std::exchange(task.try_table, false) ? StartTable(task) : StartPoint(task);
    if (task.next == task.items.size()) tasks_.pop_front();
  }
  return kNever;
}

void Fetch::Plan() {
  for (PathBatch::Item& item : batch_.items) {
    if (item.state == State::kOpen && item.source.local) item.source.gid = context_.port.get().gid;
  }
  context_.cache.Read(batch_, PathCache::Reading::kAgain);

  using Group = std::tuple<Gid, Lid, bool>;
  absl::flat_hash_map<Group, Task*> groups;
  Group last;
  Task* task = nullptr;
  for (uint32_t i = 0; i < batch_.items.size(); ++i) {
    const PathBatch::Item& item = batch_.items[i];
    if (item.state != State::kOpen) continue;
    const bool table = batch_.query.SuitsTable() && item.destination.in_tables();
    const Group group{item.source.gid, item.source.pinned_lid(), table};
    if (task == nullptr || group != last) {
      Task*& slot = groups[last = group];
      if (slot == nullptr) slot = &tasks_.emplace_back(Task{.try_table = table});
      task = slot;
    }
    task->items.push_back(i);
  }
}

// Leaves in `task` what is still to be asked point by point.
void Fetch::StartTable(Task& task) {
  context_.cache.Read(batch_, task.items);
  const auto closed = [this](uint32_t i) { return batch_.items[i].state != State::kOpen; };
  task.items.erase(std::remove_if(task.items.begin(), task.items.end(), closed), task.items.end());
  if (task.items.empty()) return;

  const PathKey key = PathKey::Table(batch_.query, batch_.items[task.items[0]].source);
  auto query = context_.queries.Join(key, batch_.not_before, terms_.terms);
  if (!query && context_.queries.PrefersTable(task.items.size())) {
    query = context_.queries.Start(key, terms_.terms);
  }
  if (query) Await(std::move(query), std::exchange(task.items, {}), /*table=*/true);
}

// For the first of the task's remaining items that the cache cannot answer.
void Fetch::StartPoint(Task& task) {
  task.next += context_.cache.ReadUntilMiss(batch_, std::span(task.items).subspan(task.next));
  if (task.next == task.items.size()) return;
  const uint32_t index = task.items[task.next++];
  const PathBatch::Item& item = batch_.items[index];
  const PathKey key = PathKey::Point(batch_.query, item.source, item.destination);
  auto query = context_.queries.Join(key, batch_.not_before, terms_.terms);
  if (query && batch_.open > kInteractiveMisses)
    resume_at_ = context_.timeline.now() + kFollowPause;
  Await(query ? std::move(query) : context_.queries.Start(key, terms_.terms), {index}, false);
}

void Fetch::Await(std::shared_ptr<PathQueries::Query> query, Indices items, bool table) {
  tables_ += table ? 1 : 0;
  const auto wait = waits_.insert(waits_.end(), {std::move(query), {}, std::move(items), table});
  wait->connection = wait->query->Connect(
      [this, wait](const absl::StatusOr<PathReply>& reply) { OnReply(wait, reply); });
}

void Fetch::OnReply(std::list<Wait>::iterator position, const absl::StatusOr<PathReply>& reply) {
  Wait wait = std::move(*position);
  waits_.erase(position);
  tables_ -= wait.table ? 1 : 0;
  timer_.Soon();
  const Instant now = context_.timeline.now();
  const absl::Status& status = reply.status();

  if (absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status)) {
    resume_at_ = now + (absl::IsUnavailable(status) ? 50ms : 0ms);
    return Restart();
  }
  if (!status.ok() && wait.table) return tasks_.push_front({std::move(wait.items)});
  for (const uint32_t index : wait.items) {
    PathBatch::Item& item = batch_.items[index];
    if (item.state != State::kOpen) continue;
    status.ok() ? Answer(item, *reply) : batch_.Fail(item, status);
  }
  if (terms_.patience > Duration::zero()) terms_.terms.deadline = now + terms_.patience;
}

void Fetch::Answer(PathBatch::Item& item, const PathReply& reply) {
  const std::span<const Path> paths = reply.To(item.destination.gid);
  if (paths.empty() || (item.source.Fits(paths[0].slid) && item.destination.Fits(paths[0].dlid))) {
    return batch_.Answer(item, paths, reply.asked());
  }
  context_.directory.Reload();
  batch_.Fail(item, Fail(kUnknownTarget, "the port that had this LID now has another; try again"));
}

void Fetch::Restart() {
  planned_ = false;
  tasks_.clear();
  waits_.clear();
  tables_ = 0;
  timer_.Soon();
}

bool Fetch::HeldByRerouting() const {
  return !context_.routing.settled() && context_.timeline.now() < terms_.began + kRerouteWait;
}

absl::Status Fetch::WhyUnanswered() const {
  if (!context_.sa.health().ok()) return context_.sa.health();
  if (HeldByRerouting()) {
    return Fail(kRerouting, "the fabric has changed, and the SM has not finished rerouting");
  }
  return Fail(kDeadlinePassed, "the deadline passed before the SA answered");
}

}  // namespace ibfab
