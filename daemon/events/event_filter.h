#pragma once

#include <bitset>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "daemon/directory/target.h"
#include "daemon/events/event.h"

namespace ibfab {

// Chooses events by type and by what they are about. Targets are compared with the event itself and
// not with the directory, so they also find a node that is down or has yet to appear.
class EventFilter {
 public:
  static constexpr size_t kMaxTargets = 65536;  // A host list counts as its names.

  // Without any of one kind, all of that kind pass.
  void Add(EventType type) { types_.set(static_cast<size_t>(type)); }
  absl::Status Add(const Target& target);

  bool Passes(const Event& event) const;

 private:
  bool Names(const Port& port) const;

  std::bitset<32> types_;
  size_t targets_ = 0;
  std::vector<bool> lids_;
  absl::flat_hash_set<Guid> guids_;
  absl::flat_hash_set<Gid> gids_;
  absl::flat_hash_set<NodeType> node_types_;
  absl::flat_hash_set<std::string> names_;
  absl::flat_hash_set<std::string> hosts_;
};

}  // namespace ibfab
