#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "daemon/loop/signal.h"
#include "daemon/loop/timeline.h"

struct event;
struct event_base;

namespace ibfab {

// A thread that waits for descriptors, posted work and its timeline's timers. In each turn input is
// handled before timers, so a stalled thread does not mistake waiting replies for lost ones.
class EventLoop {
 public:
  using Task = absl::AnyInvocable<void()>;

  explicit EventLoop(const char* thread_name);
  ~EventLoop();

  // Runs what has been posted and ends the thread. What is posted later is never run.
  void Stop();

  // Any thread. Tasks run in order. The RPC layer bounds how many can wait.
  void Post(Task task);

  // Another thread. Returns once `task` has run.
  void PostAndWait(Task task);

  // Any thread. When the last turn began; an idle loop turns once a second.
  Instant last_turn() const { return last_turn_.load(std::memory_order_relaxed); }

  // The loop's thread only. The callback runs while `fd` is readable or in error.
  [[nodiscard]] Connection WatchReadable(int fd, Task callback);
  Timeline& timeline() { return timeline_; }

 private:
  using Event = std::unique_ptr<event, void (*)(event*)>;

  void Run();
  void RunPosted();

  Timeline timeline_;
  std::atomic<Instant> last_turn_;
  std::unique_ptr<event_base, void (*)(event_base*)> base_;
  Event wake_;
  Event alarm_;
  bool stopping_ = false;
  std::mutex mutex_;
  std::vector<Task> posted_;
  std::thread thread_;
};

}  // namespace ibfab
