#include "daemon/paths/path_queries.h"

#include <algorithm>
#include <numeric>

namespace ibfab {
namespace {

constexpr uint16_t kInvalidGid = 0x0500;

// How far ahead of the bound on the SA's load a burst may run.
constexpr Duration kBurst = 100ms;

// A few point queries take one round trip, however small the fabric.
constexpr size_t kFewestForTable = 8;

SaQuery ToSaQuery(const PathKey& key) {
  using namespace path_record;
  const bool one = key.point && key.query.max_paths() == 1;
  SaQuery query{.method = one ? Method::kGet : Method::kGetTable,
                .attribute = kAttribute,
                .mask = key.query.mask(),
                .record = {key.query.record().begin(), key.query.record().end()},
                .record_size = kSize,
                .stop_on_loss = !key.point};
  query.Where(kSgid, key.source);
  if (key.slid != Lid{}) query.Where(kSlid, Raw(key.slid));
  if (key.point) query.Where(kDgid, key.destination);
  if (key.dlid != Lid{}) query.Where(kDlid, Raw(key.dlid));
  return query;
}

}  // namespace

PathReply::PathReply(const PathKey& key, const SaRecords& records, Instant asked) : asked_(asked) {
  const auto destination = [&](uint32_t i) {
    return key.point ? key.destination : GetGid(path_record::kDgid, records[i]);
  };
  const size_t most = key.query.max_paths();
  std::vector<uint32_t> order(records.size());
  std::iota(order.begin(), order.end(), 0);
  if (most > 1 && !key.point) {
    std::stable_sort(order.begin(), order.end(),
                     [&](uint32_t a, uint32_t b) { return destination(a) < destination(b); });
  }
  paths_.reserve(order.size());
  answers_.reserve(order.size());
  index_.reserve(order.size());
  for (const uint32_t i : order) {
    const Path path = Path::Parse(records[i]);
    if (path.dlid == Lid{}) continue;
    const auto [slot, added] = index_.try_emplace(destination(i), answers_.size());
    if (added) answers_.push_back({slot->first, {paths_.data() + paths_.size(), 0}});
    std::span<const Path>& paths = answers_[slot->second].paths;
    if (paths.size() == most) continue;
    paths_.push_back(path);
    paths = {paths.data(), paths.size() + 1};
  }
}

std::span<const Path> PathReply::To(const Gid& destination) const {
  const auto found = index_.find(destination);
  return found == index_.end() ? std::span<const Path>() : answers_[found->second].paths;
}

struct PathQueries::Running : Query, std::enable_shared_from_this<Running> {
  Running(PathQueries& owner, const PathKey& key)
      : owner(owner),
        key(key),
        asked(owner.timeline_.now()),
        generation(owner.generation_),
        storable(owner.settled_) {}
  ~Running() { owner.Forget(*this); }

  PathQueries& owner;
  PathKey key;
  Instant asked;
  uint64_t generation;
  bool storable;
  Ticket ticket;
};

PathQueries::PathQueries(Timeline& timeline, SaClient& sa, Directory& directory, PathCache& cache,
                         const PathSettings& settings)
    : timeline_(timeline), sa_(sa), directory_(directory), cache_(cache), settings_(settings) {}

std::shared_ptr<PathQueries::Query> PathQueries::Join(const PathKey& key, Instant not_before,
                                                      const Terms& terms) {
  const auto found = shared_.find(key);
  if (found == shared_.end() || found->second->asked < not_before) return nullptr;
  found->second->ticket.ExtendDeadline(terms.deadline);
  return found->second->shared_from_this();
}

std::shared_ptr<PathQueries::Query> PathQueries::Start(const PathKey& key, const Terms& terms) {
  ++(key.point ? counters_.points : counters_.tables);
  const size_t cost = key.point ? kPointCost : TableCost(key.query);
  paid_until_ = std::max(paid_until_, timeline_.now()) +
                Duration(1s) * static_cast<int64_t>(cost) /
                    static_cast<int64_t>(settings_.sa_paths_per_second);

  auto running = std::make_shared<Running>(*this, key);
  shared_[key] = running.get();
  running->ticket = sa_.Send(ToSaQuery(key), terms,
                             [this, running = running.get()](absl::StatusOr<SaRecords> records) {
                               OnRecords(*running->shared_from_this(), std::move(records));
                             });
  return running;
}

Instant PathQueries::next_start() const { return paid_until_ - kBurst; }

bool PathQueries::PrefersTable(size_t destinations) const {
  return destinations >= kFewestForTable && destinations * kPointCost >= TableCost({}) &&
         timeline_.now() >= no_tables_until_;
}

size_t PathQueries::TableCost(const PathQuery& query) const {
  const auto nodes = directory_.Snapshot();
  if (!nodes || nodes->ports().empty()) return kPointCost;
  const size_t lid_pairs = size_t{1} << (2 * nodes->ports().back().lmc);
  return nodes->ports().size() * std::min(query.max_paths(), lid_pairs);
}

void PathQueries::OnRoutingChanged(bool settled) {
  ++generation_;
  settled_ = settled;
  shared_.clear();
}

void PathQueries::OnRecords(Running& running, absl::StatusOr<SaRecords> records) {
  Forget(running);
  const PathKey& key = running.key;
  if (MadStatusOf(records.status()) == kInvalidGid) records = SaRecords{};
  if (!records.ok()) {
    if (!key.point) {
      // One failure may be chance. More mean a lossy fabric, or an SA that refuses tables.
      ++counters_.abandoned_tables;
      if (++failed_tables_ > 1) no_tables_until_ = timeline_.now() + 2s;
    }
    return running.Emit(records.status());
  }
  if (!key.point) failed_tables_ = 0;
  const absl::StatusOr<PathReply> reply(absl::in_place, key, *records, running.asked);
  if (running.storable && running.generation == generation_) Store(key, *reply);
  running.Emit(reply);
}

void PathQueries::Store(const PathKey& key, const PathReply& reply) {
  const auto nodes = directory_.Snapshot();
  if (!nodes) return;
  std::vector<PathAnswer> answers;
  PathKey row = key;
  if (key.point) {
    answers = {{key.destination, reply.To(key.destination)}};
    if (nodes->ByGid(key.destination) != nullptr && key.dlid == Lid{}) {
      row = {.query = key.query, .source = key.source, .slid = key.slid};
    }
  } else {
    answers.reserve(nodes->ports().size());
    for (const Port& port : nodes->ports()) answers.push_back({port.gid, reply.To(port.gid)});
  }
  cache_.Store(row, answers, reply.asked());
}

void PathQueries::Forget(const Running& running) {
  const auto found = shared_.find(running.key);
  if (found != shared_.end() && found->second == &running) shared_.erase(found);
}

}  // namespace ibfab
