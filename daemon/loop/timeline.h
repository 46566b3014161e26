#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "common/time.h"

namespace ibfab {

class Timer;

// The time as one thread has been told it, and that thread's timers. It reads no clock: the event
// loop advances it in the daemon, and tests advance it as they please.
class Timeline {
 public:
  explicit Timeline(Instant start) : now_(start) {}

  Instant now() const { return now_; }
  Instant next_deadline() const;  // kNever when no timer is set.

  // Moves the time forward without running timers, so that input can be handled first.
  void SetNow(Instant now);

  // Runs the timers that are due, in order, including those that they set to a time now past.
  void RunDue();

 private:
  friend class Timer;
  void Insert(Timer* timer);
  void Remove(Timer* timer);
  void Sift(size_t index);

  Instant now_;
  uint64_t sequence_ = 0;
  std::vector<Timer*> heap_;
};

// Calls back once each time it is set. Destroying it cancels it, and its callback may do that,
// provided that it touches none of its captures afterwards.
class Timer {
 public:
  Timer(Timeline& timeline, absl::AnyInvocable<void()> callback)
      : timeline_(timeline), callback_(std::move(callback)) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { Cancel(); }

  void At(Instant when);  // Replaces the earlier setting. kNever cancels.
  void After(Duration delay) { At(timeline_.now() + delay); }
  void Soon() { At(timeline_.now()); }  // Once the current callback has returned.
  void NoLaterThan(Instant when);
  void Cancel() { At(kNever); }
  bool armed() const { return when_ != kNever; }

 private:
  friend class Timeline;

  Timeline& timeline_;
  absl::AnyInvocable<void()> callback_;
  Instant when_ = kNever;
  uint64_t sequence_ = 0;
  size_t index_ = 0;
};

}  // namespace ibfab
