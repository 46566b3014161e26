#include "daemon/events/event_log.h"

#include <algorithm>
#include <random>

namespace ibfab {

EventLog::EventLog(Timeline& timeline, size_t capacity)
    : timeline_(timeline),
      capacity_(capacity),
      epoch_(uint64_t{std::random_device()()} << 32 | std::random_device()()),
      start_(timeline.now()),
      start_time_(WallTime::clock::now()),
      announce_(timeline, [this] { appended.Emit(); }) {}

const Event& EventLog::Append(Event event) {
  event.revision = last() + 1;
  event.at = timeline_.now();
  event.time = WallTime::clock::now();
  events_.push_back(std::move(event));
  Trim();
  announce_.NoLaterThan(timeline_.now());
  return events_.back();
}

void EventLog::SetCapacity(size_t capacity) {
  capacity_ = capacity;
  Trim();
}

void EventLog::Trim() {
  while (events_.size() > capacity_) {
    events_.pop_front();
    ++forgotten_;
    start_ = events_.front().at;
    start_time_ = events_.front().time;
  }
}

uint64_t EventLog::Rewind(Duration age) const {
  const auto first = std::partition_point(events_.begin(), events_.end(), [&](const Event& event) {
    return timeline_.now() - event.at > age;
  });
  return forgotten_ + (first - events_.begin());
}

std::optional<WallTime> EventLog::StartWithin(Duration age) const {
  if (timeline_.now() - start_ > age) return std::nullopt;
  return start_time_;
}

}  // namespace ibfab
