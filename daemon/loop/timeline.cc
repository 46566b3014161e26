#include "daemon/loop/timeline.h"

#include <algorithm>
#include <tuple>

namespace ibfab {

Instant Timeline::next_deadline() const { return heap_.empty() ? kNever : heap_.front()->when_; }

void Timeline::SetNow(Instant now) { now_ = std::max(now_, now); }

void Timeline::RunDue() {
  while (next_deadline() <= now_) {
    Timer* timer = heap_.front();
    timer->Cancel();
    timer->callback_();
  }
}

void Timeline::Insert(Timer* timer) {
  timer->sequence_ = ++sequence_;
  heap_.push_back(timer);
  Sift(heap_.size() - 1);
}

void Timeline::Remove(Timer* timer) {
  const size_t index = timer->index_;
  heap_[index] = heap_.back();
  heap_.pop_back();
  if (index < heap_.size()) Sift(index);
}

void Timeline::Sift(size_t index) {
  const auto earlier = [](const Timer* a, const Timer* b) {
    return std::tie(a->when_, a->sequence_) < std::tie(b->when_, b->sequence_);
  };
  Timer* const timer = heap_[index];
  const auto pull_from = [&](size_t other) {
    heap_[index] = heap_[other];
    heap_[index]->index_ = index;
    index = other;
  };
  while (index > 0 && earlier(timer, heap_[(index - 1) / 2])) pull_from((index - 1) / 2);
  for (size_t child = 2 * index + 1; child < heap_.size(); child = 2 * index + 1) {
    if (child + 1 < heap_.size() && earlier(heap_[child + 1], heap_[child])) ++child;
    if (!earlier(heap_[child], timer)) break;
    pull_from(child);
  }
  heap_[index] = timer;
  timer->index_ = index;
}

void Timer::At(Instant when) {
  if (armed()) timeline_.Remove(this);
  when_ = when;
  if (armed()) timeline_.Insert(this);
}

void Timer::NoLaterThan(Instant when) {
  if (when < when_) At(when);
}

}  // namespace ibfab
