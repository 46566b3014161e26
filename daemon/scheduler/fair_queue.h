#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "daemon/scheduler/request.h"

namespace ibfab {

// Clients take turns within a priority. The most urgent priority goes first, except that each of
// the others gets one turn in sixteen.
template <typename T>
class FairQueue {
 public:
  bool empty() const { return size_ == 0; }

  void PushBack(const Terms& terms, T item) { QueueOf(terms).push_back(std::move(item)); }
  void PushFront(const Terms& terms, T item) { QueueOf(terms).push_front(std::move(item)); }

  // The queue must not be empty.
  T Pop() {
    size_t index = ++pops_ % 16;
    if (index >= levels_.size() || levels_[index].turns.empty()) {
      for (index = 0; levels_[index].turns.empty();) ++index;
    }
    Level& level = levels_[index];
    const auto queue = level.queues.find(level.turns.front());
    level.turns.pop_front();
    T item = std::move(queue->second.front());
    queue->second.pop_front();
    if (queue->second.empty()) {
      level.queues.erase(queue);
    } else {
      level.turns.push_back(queue->first);
    }
    --size_;
    return item;
  }

 private:
  struct Level {
    absl::flat_hash_map<ClientId, std::deque<T>> queues;
    std::deque<ClientId> turns;
  };

  std::deque<T>& QueueOf(const Terms& terms) {
    Level& level = levels_[static_cast<size_t>(terms.priority)];
    const auto [queue, added] = level.queues.try_emplace(terms.client);
    if (added) level.turns.push_back(terms.client);
    ++size_;
    return queue->second;
  }

  std::array<Level, 3> levels_;
  size_t size_ = 0;
  size_t pops_ = 0;
};

}  // namespace ibfab
