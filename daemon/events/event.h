#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "common/time.h"
#include "daemon/directory/node_map.h"

namespace ibfab {

// These two have the values, and the meanings, of their namesakes in events.proto.
enum class EventType : uint8_t {
  kPortUp = 1,
  kPortDown,
  kLidChanged,
  kDescriptionChanged,
  kCapabilitiesChanged,
  kLinkUp,
  kLinkDown,
  kLinkTrap,
  kGroupCreated,
  kGroupDeleted,
  kSmChanged,
  kSaUp,
  kSaDown,
  kLocalPortUp,
  kLocalPortDown,
  kLocalPortChanged,
  kTrap,
};
enum class EventSource : uint8_t { kReport = 1, kQuery, kLocal };

using WallTime = std::chrono::system_clock::time_point;

struct Event {
  EventType type;
  EventSource source = EventSource::kQuery;
  std::optional<Port> port;
  std::optional<Port> other;  // The far end of a link, or else what `port` has replaced.
  std::optional<Gid> group;
  uint16_t trap = 0;
  uint32_t flaps = 0;
  std::string detail;  // Safe to print.

  // Set by the log.
  uint64_t revision = 0;
  Instant at;
  WallTime time;
};

}  // namespace ibfab
