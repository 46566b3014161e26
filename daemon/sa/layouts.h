#pragma once

#include <cstddef>
#include <cstdint>

#include "daemon/mad/field.h"

// The records that the daemon reads for itself.

namespace ibfab::node_record {

inline constexpr uint16_t kAttribute = 0x11;
inline constexpr size_t kSize = 108;
inline constexpr Field kLid = BytesAt(0, 2, 0);
inline constexpr Field kNodeType = BytesAt(6, 1, 4);
inline constexpr Field kNodeGuid = BytesAt(16, 8, 7);
inline constexpr Field kPortGuid = BytesAt(24, 8, 8);
inline constexpr Field kDeviceId = BytesAt(34, 2, 10);
inline constexpr Field kPortNumber = BytesAt(40, 1, 12);
inline constexpr Field kVendorId = BytesAt(41, 3, 13);
inline constexpr Field kDescription = BytesAt(44, 64, 14);

}  // namespace ibfab::node_record

namespace ibfab::path_record {

inline constexpr uint16_t kAttribute = 0x35;
inline constexpr size_t kSize = 64;
inline constexpr Field kServiceId{.offset = 0, .bits = 64, .mask = 0b11};
inline constexpr Field kDgid = BytesAt(8, 16, 2);
inline constexpr Field kSgid = BytesAt(24, 16, 3);
inline constexpr Field kDlid = BytesAt(40, 2, 4);
inline constexpr Field kSlid = BytesAt(42, 2, 5);
inline constexpr Field kRawTraffic = BitsAt(44, 0, 1, 6);
inline constexpr Field kFlowLabel = BitsAt(44, 4, 20, 8);
inline constexpr Field kHopLimit = BytesAt(47, 1, 9);
inline constexpr Field kTrafficClass = BytesAt(48, 1, 10);
inline constexpr Field kReversible = BitsAt(49, 0, 1, 11);
inline constexpr Field kNumbPath = BitsAt(49, 1, 7, 12);
inline constexpr Field kPkey = BytesAt(50, 2, 13);
inline constexpr Field kQosClass = BitsAt(52, 0, 12, 14);
inline constexpr Field kSl = BitsAt(53, 4, 4, 15);
inline constexpr Field kMtuSelector = BitsAt(54, 0, 2, 16);
inline constexpr Field kMtu = BitsAt(54, 2, 6, 17);
inline constexpr Field kRateSelector = BitsAt(55, 0, 2, 18);
inline constexpr Field kRate = BitsAt(55, 2, 6, 19);
inline constexpr Field kLifetimeSelector = BitsAt(56, 0, 2, 20);
inline constexpr Field kLifetime = BitsAt(56, 2, 6, 21);
inline constexpr Field kPreference = BytesAt(57, 1);

}  // namespace ibfab::path_record
