#include "daemon/loop/event_loop.h"

#include <event2/event.h>
#include <event2/thread.h>
#include <pthread.h>

#include <algorithm>
#include <future>
#include <utility>

namespace ibfab {
namespace {

Instant Now() { return std::chrono::steady_clock::now(); }

void EndTheWait(int, int16_t, void*) {}

event_base* NewBase() {
  [[maybe_unused]] static const int threads_enabled = evthread_use_pthreads();
  event_config* config = event_config_new();
  // The default clock moves in steps of several milliseconds.
  event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER);
  event_base* base = event_base_new_with_config(config);
  event_config_free(config);
  return base;
}

}  // namespace

EventLoop::EventLoop(const char* thread_name)
    : timeline_(Now()),
      last_turn_(Now()),
      base_(NewBase(), event_base_free),
      wake_(event_new(base_.get(), -1, 0, EndTheWait, nullptr), event_free),
      alarm_(event_new(base_.get(), -1, 0, EndTheWait, nullptr), event_free),
      thread_([this] { Run(); }) {
  pthread_setname_np(thread_.native_handle(), thread_name);
}

EventLoop::~EventLoop() { Stop(); }

void EventLoop::Stop() {
  if (!thread_.joinable()) return;
  Post([this] { stopping_ = true; });
  thread_.join();
}

void EventLoop::Post(Task task) {
  bool first = false;
  {
    const std::lock_guard lock(mutex_);
    first = posted_.empty();
    posted_.push_back(std::move(task));
  }
  if (first) event_active(wake_.get(), 0, 0);
}

void EventLoop::PostAndWait(Task task) {
  std::promise<void> promise;
  const std::future<void> done = promise.get_future();
  Post([&task, promise = std::move(promise)]() mutable {
    task();
    promise.set_value();
  });
  done.wait();
}

Connection EventLoop::WatchReadable(int fd, Task callback) {
  struct Watch : std::enable_shared_from_this<Watch> {
    Timeline* timeline;
    Task callback;
    Event readable{nullptr, event_free};
  };
  auto watch = std::make_shared<Watch>();
  watch->timeline = &timeline_;
  watch->callback = std::move(callback);
  watch->readable.reset(event_new(
      base_.get(), fd, EV_READ | EV_PERSIST,
      [](int, int16_t, void* argument) {
        const auto self = static_cast<Watch*>(argument)->shared_from_this();
        self->timeline->SetNow(Now());
        self->callback();
      },
      watch.get()));
  event_add(watch->readable.get(), nullptr);
  return watch;
}

void EventLoop::Run() {
  while (!stopping_) {
    const Instant now = Now();
    last_turn_.store(now, std::memory_order_relaxed);
    const auto wait = std::chrono::ceil<std::chrono::microseconds>(
        std::clamp(timeline_.next_deadline(), now, now + 1s) - now);
    const timeval interval{.tv_sec = wait / 1s, .tv_usec = (wait % 1s).count()};
    event_add(alarm_.get(), &interval);
    event_base_loop(base_.get(), EVLOOP_ONCE);
    timeline_.SetNow(Now());
    timeline_.RunDue();
    RunPosted();
  }
}

void EventLoop::RunPosted() {
  std::vector<Task> tasks;
  {
    const std::lock_guard lock(mutex_);
    tasks.swap(posted_);
  }
  for (Task& task : tasks) {
    timeline_.SetNow(Now());
    std::exchange(task, nullptr)();
  }
}

}  // namespace ibfab
