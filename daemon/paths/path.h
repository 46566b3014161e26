#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <utility>

#include "common/ids.h"
#include "daemon/sa/layouts.h"

namespace ibfab {

// What a PathRecord says besides its two ends. A fabric has few different ones.
struct PathTraits {
  friend bool operator==(const PathTraits&, const PathTraits&) = default;
  template <typename H>
  friend H AbslHashValue(H state, const PathTraits& t) {
    return H::combine(std::move(state), t.flow_label, t.pkey, t.sl, t.mtu, t.rate, t.lifetime,
                      t.traffic_class, t.hop_limit, t.preference, t.reversible);
  }

  uint32_t flow_label = 0;
  uint16_t pkey = 0;
  uint8_t sl = 0;
  uint8_t mtu = 0;  // These three are codes.
  uint8_t rate = 0;
  uint8_t lifetime = 0;
  uint8_t traffic_class = 0;
  uint8_t hop_limit = 0;
  uint8_t preference = 0;
  bool reversible = false;
};

struct Path {
  static Path Parse(Bytes record);
  friend bool operator==(const Path&, const Path&) = default;

  Lid slid{};
  Lid dlid{};
  PathTraits traits;
};

// All of a PathRecord query except its two ends, as it goes to the SA.
class PathQuery {
 public:
  PathQuery() { Set(path_record::kNumbPath, 1); }

  void Set(Field field, uint64_t value) {
    field.Set(record_, value);
    mask_ |= field.mask;
  }
  std::optional<uint64_t> Get(Field field) const {
    return (mask_ & field.mask) != 0 ? std::optional(field.Get(record_)) : std::nullopt;
  }

  size_t max_paths() const { return path_record::kNumbPath.Get(record_); }
  Bytes record() const { return record_; }
  uint64_t mask() const { return mask_; }

  // Whether it may go as one table for a source. OpenSM logs an error for each port that a P_Key or
  // an SL rules out, and a QoS policy can turn a service id or a QoS class into either.
  bool SuitsTable() const {
    using namespace path_record;
    return (mask_ & (kPkey.mask | kSl.mask | kServiceId.mask | kQosClass.mask)) == 0;
  }

  friend bool operator==(const PathQuery&, const PathQuery&) = default;
  template <typename H>
  friend H AbslHashValue(H state, const PathQuery& query) {
    return H::combine(H::combine_contiguous(std::move(state), query.record_.data(), 64),
                      query.mask_);
  }

 private:
  uint64_t mask_ = 0;
  std::array<uint8_t, path_record::kSize> record_{};
};

// One end of a path.
struct Endpoint {
  // The LID that the SA must be told: with LMC 0 a GID says as much, and costs it less.
  Lid pinned_lid() const { return pinned ? lid : Lid{}; }

  // Whether a path may end in `actual`. If not, LIDs have moved since the caller's was looked up.
  bool Fits(Lid actual) const { return lid == Lid{} || lid == actual; }

  // Whether a table for a source answers for this destination, even by leaving it out.
  bool in_tables() const { return known && !pinned; }

  Gid gid;
  Lid lid{};            // Only if the caller named it by LID.
  bool pinned = false;  // That LID is one of several.
  bool known = false;   // It is in the node directory.
  bool local = false;   // It is whichever port the daemon uses.
};

// What is asked of the SA: one pair, or the whole table of a source.
struct PathKey {
  static PathKey Table(const PathQuery& query, const Endpoint& source) {
    return {.query = query, .source = source.gid, .slid = source.pinned_lid()};
  }
  static PathKey Point(const PathQuery& query, const Endpoint& source, const Endpoint& to) {
    return {query, source.gid, to.gid, source.pinned_lid(), to.pinned_lid(), true};
  }

  friend bool operator==(const PathKey&, const PathKey&) = default;
  template <typename H>
  friend H AbslHashValue(H state, const PathKey& key) {
    return H::combine(std::move(state), key.query, key.source, key.destination, key.slid, key.dlid);
  }

  PathQuery query;
  Gid source;
  Gid destination;
  Lid slid{};
  Lid dlid{};
  bool point = false;
};

}  // namespace ibfab
