#include "daemon/cr/watch.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"

namespace ibfab {
namespace {

// The changes of one round of samples travel together.
constexpr Duration kNewsDelay = 5ms;

// What makes a device of one list the same item in the next. Names need not be unique.
using ItemKey = std::pair<std::string, Guid>;

ItemKey KeyOf(const CrDevice& device) {
  return {device.label, device.by_lid ? Guid{} : device.gid.guid};
}

bool Differ(const CrReading& a, const CrReading& b) {
  return a.values != b.values || a.skipped != b.skipped ||
         (a.status != b.status && ReasonOf(a.status) != ReasonOf(b.status));
}

}  // namespace

CrWatch::CrWatch(CrLink& link, std::vector<CrDevice> devices, CrRead read, Duration interval,
                 absl::AnyInvocable<void()> on_news)
    : link_(link),
      read_(std::move(read)),
      interval_(interval),
      tick_(link.timeline(), [this] { Tick(); }),
      news_(link.timeline(), std::move(on_news)) {
  entries_.reserve(devices.size());
  for (CrDevice& device : devices) entries_.push_back({std::move(device)});
  Restart();
}

void CrWatch::Retarget(std::vector<CrDevice> devices) {
  const auto gone = std::ranges::find(entries_, true, &Entry::gone);
  if (std::ranges::equal(entries_.begin(), gone, devices.begin(), devices.end(), {},
                         &Entry::device)) {
    return;
  }
  reader_.reset();
  const bool was_synced = synced();
  std::multimap<ItemKey, Entry> before;
  for (Entry& entry : entries_) {
    ItemKey key = KeyOf(entry.device);
    before.emplace(std::move(key), std::move(entry));
  }
  entries_.clear();
  for (CrDevice& device : devices) {
    Entry entry;
    const auto old = before.extract(KeyOf(device));
    if (old && old.mapped().device == device) entry = std::move(old.mapped());
    entry.device = std::move(device);
    entries_.push_back(std::move(entry));
  }
  // A name that no longer fits any port says so itself.
  absl::flat_hash_set<std::string> failing;
  for (const Entry& entry : entries_) {
    if (!entry.device.problem.ok()) failing.insert(entry.device.label);
  }
  for (auto& [key, entry] : before) {
    if (entry.gone ? !entry.untaken : !entry.device.problem.ok() || failing.contains(key.first))
      continue;
    entry.device.problem = Fail(kUnknownTarget, "the port has left the fabric or been renamed");
    entries_.push_back({.device = std::move(entry.device), .gone = true});
  }
  first_taken_ = was_synced ? entries_.size() : 0;
  Restart();
}

void CrWatch::Restart() {
  reader_.emplace(link_, read_, [this](size_t index, CrReading reading) {
    Store(index, std::move(reading));
    Fill();
  });
  due_.clear();
  changed_.clear();
  for (size_t i = 0; i < entries_.size(); ++i) {
    entries_[i].sampling = false;
    if (entries_[i].untaken && synced()) changed_.push_back(i);
  }
  next_tick_ = link_.timeline().now();
  Tick();
  news_.Soon();
}

void CrWatch::Tick() {
  if (!refusal_.ok()) return;
  next_tick_ = std::max(next_tick_ + interval_, link_.timeline().now() + interval_ / 2);
  tick_.At(next_tick_);
  for (size_t i = 0; i < entries_.size(); ++i) {
    Entry& entry = entries_[i];
    if (entry.sampling || entry.untaken) continue;
    if (entry.device.problem.ok()) {
      entry.sampling = true;
      due_.push_back(i);
    } else if (!entry.last) {
      Store(i, {.status = entry.device.problem});
    }
  }
  Fill();
}

void CrWatch::Fill() {
  for (; !due_.empty() && reader_->has_room(); due_.pop_front()) {
    reader_->Start(due_.front(), entries_[due_.front()].device);
  }
}

void CrWatch::Store(size_t index, CrReading reading) {
  Entry& entry = entries_[index];
  entry.sampling = false;
  if (entry.last && !Differ(*entry.last, reading)) return;
  if (Is(reading.status, kSemaphore)) {
    refusal_ = Fail(kSemaphore, absl::StrCat(reading.status.message(), ", and cannot be watched"));
    due_.clear();
  }
  entry.last = std::move(reading);
  entry.untaken = true;
  if (index < first_taken_) changed_.push_back(index);
  news_.NoLaterThan(link_.timeline().now() + kNewsDelay);
}

std::optional<CrWatch::Sample> CrWatch::TakeFirst() {
  while (!synced() && entries_[first_taken_].last) {
    const size_t index = first_taken_++;
    if (entries_[index].untaken) return Take(index);
  }
  return std::nullopt;
}

std::optional<CrWatch::Sample> CrWatch::TakeChange() {
  if (!synced() || changed_.empty()) return std::nullopt;
  const size_t index = changed_.front();
  changed_.pop_front();
  return Take(index);
}

CrWatch::Sample CrWatch::Take(size_t index) {
  Entry& entry = entries_[index];
  entry.untaken = false;
  return {entry.device, *entry.last};
}

}  // namespace ibfab
