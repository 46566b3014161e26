#include "daemon/paths/partitions.h"

#include <algorithm>

namespace ibfab {
namespace {

constexpr uint16_t kPkeyTableRecord = 0x33;
constexpr size_t kRecordSize = 72;
constexpr Field kLid = BytesAt(0, 2, 0);
constexpr Field kPort = BytesAt(4, 1, 2);
constexpr size_t kKeysOffset = 8;

constexpr uint16_t kFullMember = 0x8000;
constexpr size_t kMostPorts = 256;  // For one batch. An explanation is not worth more.
constexpr Duration kLongestWait = 500ms;
constexpr Duration kKeep = 10s;

uint16_t PartitionOf(uint16_t pkey) { return pkey & ~kFullMember; }

std::optional<std::vector<uint16_t>> ParseKeys(const absl::StatusOr<SaRecords>& records) {
  if (!records.ok() || records->empty()) return std::nullopt;
  std::vector<uint16_t> keys;
  for (size_t i = 0; i < records->size(); ++i) {
    for (size_t offset = kKeysOffset; offset < kRecordSize; offset += 2) {
      const uint16_t key = BytesAt(offset, 2).Get((*records)[i]);
      if (PartitionOf(key) != 0) keys.push_back(key);
    }
  }
  return keys;
}

}  // namespace

Connection Partitions::Prepare(const PathBatch& batch, Terms terms,
                               absl::AnyInvocable<void()> done) {
  const auto nodes = directory_.Snapshot();
  if (batch.unexplained == 0 || !nodes || !sa_.has_key() || !sa_.health().ok()) return nullptr;
  if (timeline_.now() >= expires_) {
    Forget();
    expires_ = timeline_.now() + kKeep;
  }
  terms.deadline = std::min(terms.deadline, timeline_.now() + kLongestWait);

  struct Work {
    absl::flat_hash_map<Gid, Ticket> tickets;
    absl::AnyInvocable<void()> done;
  };
  auto work = std::make_shared<Work>();
  work->done = std::move(done);
  const auto ask = [&](const Gid& gid) {
    const Port* port = nodes->ByPortGuid(gid.guid);
    if (port == nullptr || tables_.contains(gid) || work->tickets.contains(gid)) return;
    SaQuery query{.attribute = kPkeyTableRecord, .record_size = kRecordSize};
    query.Where(kLid, Raw(port->lid));
    query.Where(kPort, port->number);
    work->tickets[gid] =
        sa_.Send(std::move(query), terms,
                 [this, gid, &work = *work](const absl::StatusOr<SaRecords>& reply) {
                   tables_[gid] = ParseKeys(reply);
                   work.tickets.erase(gid);
                   if (work.tickets.empty()) std::exchange(work.done, nullptr)();
                 });
  };
  for (const PathBatch::Item& item : batch.items) {
    if (item.state != PathBatch::State::kNoPath || work->tickets.size() >= kMostPorts) continue;
    ask(item.source.gid);
    ask(item.destination.gid);
  }
  return work->tickets.empty() ? nullptr : work;
}

void Partitions::Explain(PathBatch& batch) const {
  if (std::exchange(batch.unexplained, 0) == 0) return;
  const std::optional<uint16_t> pkey = batch.query.Get(path_record::kPkey);
  const absl::Status unknown_source =
      Fail(kUnknownTarget, "no port on the fabric has the source's GID");
  const absl::Status unknown_destination =
      Fail(kUnknownTarget, "no port on the fabric has the destination's GID");
  const absl::Status apart =
      Fail(kNoSharedPartition,
           pkey ? "the ports are not both in that partition with one as a full member"
                : "the ports share no partition in which one is a full member");
  const absl::Status no_path =
      Fail(kNoPath, batch.query == PathQuery()
                        ? "the SA knows no path: the ports share no partition, or have no route"
                        : "the SA knows no path that fits the query");
  for (PathBatch::Item& item : batch.items) {
    if (item.state != PathBatch::State::kNoPath) continue;
    if (!item.source.known || !item.destination.known) {
      item.error = item.source.known ? unknown_destination : unknown_source;
    } else {
      item.error = KnownToShareNone(item, pkey) ? apart : no_path;
    }
  }
}

const std::vector<uint16_t>* Partitions::KeysOf(const Endpoint& end) const {
  const auto found = tables_.find(end.gid);
  if (found != tables_.end() && found->second) return &*found->second;
  return end.gid == port_.get().gid ? &port_.get().pkeys : nullptr;
}

bool Partitions::KnownToShareNone(const PathBatch::Item& item, std::optional<uint16_t> pkey) const {
  const std::vector<uint16_t>* ours = KeysOf(item.source);
  const std::vector<uint16_t>* theirs = KeysOf(item.destination);
  if (ours == nullptr) std::swap(ours, theirs);
  if (ours == nullptr) return false;
  return std::none_of(ours->begin(), ours->end(), [&](uint16_t a) {
    if (PartitionOf(a) == 0 || (pkey && PartitionOf(a) != PartitionOf(*pkey))) return false;
    return theirs == nullptr || std::any_of(theirs->begin(), theirs->end(), [a](uint16_t b) {
             return PartitionOf(a) == PartitionOf(b) && ((a | b) & kFullMember) != 0;
           });
  });
}

}  // namespace ibfab
