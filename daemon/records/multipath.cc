#include "daemon/records/multipath.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "daemon/sa/layouts.h"

namespace ibfab {
namespace {

constexpr uint16_t kAttribute = 0x3a;
constexpr size_t kFixedSize = 24;
constexpr size_t kGidSize = 16;
constexpr Field kIndependence = BitsAt(14, 0, 2, 17);
constexpr Field kSourceCount = BytesAt(15, 1, 19);
constexpr Field kDestinationCount = BytesAt(16, 1, 20);

// Each component of a PathRecord, and where a MultiPathRecord has it.
constexpr std::array<std::pair<Field, Field>, 17> kPlaces = {{
    {path_record::kRawTraffic, BitsAt(0, 0, 1, 0)},
    {path_record::kFlowLabel, BitsAt(0, 4, 20, 2)},
    {path_record::kHopLimit, BytesAt(3, 1, 3)},
    {path_record::kTrafficClass, BytesAt(4, 1, 4)},
    {path_record::kReversible, BitsAt(5, 0, 1, 5)},
    {path_record::kNumbPath, BitsAt(5, 1, 7, 6)},
    {path_record::kPkey, BytesAt(6, 2, 7)},
    {path_record::kQosClass, BitsAt(8, 0, 12, 8)},
    {path_record::kSl, BitsAt(9, 4, 4, 9)},
    {path_record::kMtuSelector, BitsAt(10, 0, 2, 10)},
    {path_record::kMtu, BitsAt(10, 2, 6, 11)},
    {path_record::kRateSelector, BitsAt(11, 0, 2, 12)},
    {path_record::kRate, BitsAt(11, 2, 6, 13)},
    {path_record::kLifetimeSelector, BitsAt(12, 0, 2, 14)},
    {path_record::kLifetime, BitsAt(12, 2, 6, 15)},
    // The two parts of the service id.
    {BytesAt(0, 1, 0), BytesAt(13, 1, 16)},
    {BytesAt(1, 7, 1), BytesAt(17, 7, 21)},
}};

}  // namespace

absl::StatusOr<SaQuery> MultiPathQuery(const SaQuery& paths, absl::Span<const Gid> sources,
                                       absl::Span<const Gid> destinations, bool independent,
                                       size_t max_gids) {
  if (sources.empty() || destinations.empty()) {
    return absl::InvalidArgumentError("a multipath query needs sources and destinations");
  }
  const size_t gids = sources.size() + destinations.size();
  if (gids > max_gids || std::max(sources.size(), destinations.size()) > kSourceCount.ones()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a multipath query takes at most ", max_gids, " ports, and this one has ", gids,
        ". OpenSM ignores those past the 11th; for an SA that takes more, raise "
        "sa.max_multipath_gids"));
  }

  SaQuery query{.method = Method::kGetMulti,
                .attribute = kAttribute,
                .record = std::vector<uint8_t>(kFixedSize + gids * kGidSize),
                .record_size = path_record::kSize,
                .key = paths.key};
  uint64_t rest = paths.mask;
  for (const auto& [from, to] : kPlaces) {
    if ((rest & from.mask) != 0) query.Where(to, from.Get(paths.record));
    rest &= ~from.mask;
  }
  if (rest != 0) {
    return absl::InvalidArgumentError(
        "a multipath query takes its ends as sources and targets, not in the filter");
  }
  if (independent) query.Where(kIndependence, 1);
  query.Where(kSourceCount, sources.size());
  query.Where(kDestinationCount, destinations.size());
  size_t at = kFixedSize;
  for (const auto ends : {sources, destinations}) {
    for (const Gid& gid : ends) {
      SetGid(BytesAt(0, kGidSize), MutableBytes(query.record).subspan(at), gid);
      at += kGidSize;
    }
  }
  return query;
}

}  // namespace ibfab
