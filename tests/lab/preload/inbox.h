#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "tests/lab/preload/packet.h"

namespace ibfab::lab {

// A mutex in shared memory that is released when its holder dies.
class RobustMutex {
 public:
  void Initialize();
  void lock();
  bool try_lock();
  void unlock();

 private:
  pthread_mutex_t mutex_;
};

// The receive slots of a MAD queue pair.
inline constexpr uint32_t kReceiveSlots = 512;

// A queue of packets in shared memory. Any process may push; one thread at a time may pop.
class Inbox {
 public:
  void Initialize() { producers_.Initialize(); }

  // Returns false if every slot is taken.
  bool Push(const Packet& packet);
  bool Pop(Packet* packet);
  void Clear() { popped_ = pushed_.load(); }

  // To sleep without missing a packet, read rings(), then pop all there is, then wait.
  uint32_t rings() const { return rings_; }
  void Wait(uint32_t rings_seen, Clock::time_point deadline);
  void Ring();

 private:
  RobustMutex producers_;
  std::atomic<uint32_t> pushed_;
  std::atomic<uint32_t> rings_;
  std::atomic<bool> sleeping_;
  alignas(64) std::atomic<uint32_t> popped_;
  alignas(64) std::array<Packet, kReceiveSlots> slots_;
};

}  // namespace ibfab::lab
