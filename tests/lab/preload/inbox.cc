#include "tests/lab/preload/inbox.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>

namespace ibfab::lab {

void RobustMutex::Initialize() {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&mutex_, &attributes);
}

void RobustMutex::lock() {
  if (pthread_mutex_lock(&mutex_) == EOWNERDEAD) pthread_mutex_consistent(&mutex_);
}

bool RobustMutex::try_lock() {
  const int error = pthread_mutex_trylock(&mutex_);
  if (error == EOWNERDEAD) pthread_mutex_consistent(&mutex_);
  return error == 0 || error == EOWNERDEAD;
}

void RobustMutex::unlock() { pthread_mutex_unlock(&mutex_); }

bool Inbox::Push(const Packet& packet) {
  {
    const std::lock_guard lock(producers_);
    const uint32_t position = pushed_.load(std::memory_order_relaxed);
    if (position - popped_.load(std::memory_order_acquire) >= kReceiveSlots) return false;
    slots_[position % kReceiveSlots] = packet;
    pushed_.store(position + 1, std::memory_order_release);
  }
  Ring();
  return true;
}

bool Inbox::Pop(Packet* packet) {
  const uint32_t position = popped_.load(std::memory_order_relaxed);
  if (position == pushed_.load(std::memory_order_acquire)) return false;
  *packet = slots_[position % kReceiveSlots];
  popped_.store(position + 1, std::memory_order_release);
  return true;
}

void Inbox::Wait(uint32_t rings_seen, Clock::time_point deadline) {
  const int64_t nanoseconds = deadline.time_since_epoch() / std::chrono::nanoseconds(1);
  const timespec until = {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  sleeping_ = true;
  syscall(SYS_futex, &rings_, FUTEX_WAIT_BITSET, rings_seen,
          deadline == Clock::time_point::max() ? nullptr : &until, nullptr, FUTEX_BITSET_MATCH_ANY);
  sleeping_ = false;
}

void Inbox::Ring() {
  ++rings_;
  if (sleeping_.exchange(false)) syscall(SYS_futex, &rings_, FUTEX_WAKE, 1);
}

}  // namespace ibfab::lab
