#pragma once

#include <deque>

#include "absl/container/flat_hash_map.h"
#include "common/time.h"
#include "daemon/mad/address.h"
#include "daemon/mad/mad.h"

namespace ibfab {

// Our last word (an ACK, STOP or ABORT) in each of the latest transfers, to repeat to a sender that
// missed it.
class EndedTransfers {
 public:
  void Add(const Address& peer, const Mad& last_word, Instant now) {
    if (!ended_.try_emplace(last_word.tid(), Ended{peer.lid, last_word, now}).second) return;
    order_.push_back(last_word.tid());
    if (order_.size() <= kCapacity) return;
    ended_.erase(order_.front());
    order_.pop_front();
  }

  bool Contains(uint32_t tid) const { return ended_.contains(tid); }

  // Null if there is nothing to say. The rest of a window that was already on its way is not
  // answered segment by segment.
  const Mad* Repeat(const Address& from, uint32_t tid, Instant now) {
    const auto found = ended_.find(tid);
    if (found == ended_.end() || found->second.peer != from.lid) return nullptr;
    if (now - found->second.said < 10ms) return nullptr;
    found->second.said = now;
    return &found->second.last_word;
  }

 private:
  // A Linux sender repeats itself after two seconds. Past this many, it gets a STOP or silence.
  static constexpr size_t kCapacity = 2048;

  struct Ended {
    Lid peer;
    Mad last_word;
    Instant said;
  };

  absl::flat_hash_map<uint32_t, Ended> ended_;
  std::deque<uint32_t> order_;
};

}  // namespace ibfab
