#pragma once

#include <cstdint>
#include <deque>

#include "daemon/events/event.h"
#include "daemon/loop/signal.h"
#include "daemon/loop/timeline.h"

namespace ibfab {

// The latest events of one fabric, numbered from 1. Readers keep only their place in it, so a slow
// one costs no memory: it finds that its next event is gone.
//
// Use on the fabric's loop only.
class EventLog {
 public:
  EventLog(Timeline& timeline, size_t capacity);

  const Event& Append(Event event);
  void SetCapacity(size_t capacity);  // At least 1.

  uint64_t epoch() const { return epoch_; }  // Random.
  uint64_t last() const { return forgotten_ + events_.size(); }

  // Whether every event after `revision` is still here.
  bool Continues(uint64_t revision) const { return revision >= forgotten_ && revision <= last(); }
  const Event& After(uint64_t revision) const { return events_[revision - forgotten_]; }

  // The revision after which come the remembered events that are at most `age` old.
  uint64_t Rewind(Duration age) const;

  // When the history starts, unless it is at least `age` long.
  std::optional<WallTime> StartWithin(Duration age) const;

  // The events of one turn of the loop come as one.
  Signal<> appended;

 private:
  void Trim();

  Timeline& timeline_;
  size_t capacity_;
  const uint64_t epoch_;
  std::deque<Event> events_;
  uint64_t forgotten_ = 0;
  Instant start_;
  WallTime start_time_;
  Timer announce_;
};

}  // namespace ibfab
