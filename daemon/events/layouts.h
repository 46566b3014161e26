#pragma once

#include <cstddef>
#include <cstdint>

#include "daemon/mad/field.h"

// The SA attributes by which the daemon follows the fabric.

namespace ibfab::inform_info {

inline constexpr uint16_t kAttribute = 0x03;
inline constexpr size_t kSize = 36;
inline constexpr Field kFirstLid = BytesAt(16, 2);
inline constexpr Field kIsGeneric = BytesAt(22, 1);
inline constexpr Field kSubscribe = BytesAt(23, 1);
inline constexpr Field kType = BytesAt(24, 2);
inline constexpr Field kTrap = BytesAt(26, 2);
inline constexpr Field kQpn = BytesAt(28, 3);
inline constexpr Field kResponseTime = BitsAt(31, 3, 5);
inline constexpr Field kProducer = BytesAt(33, 3);

}  // namespace ibfab::inform_info

namespace ibfab::inform_info_record {

inline constexpr uint16_t kAttribute = 0xf3;
inline constexpr size_t kInfoOffset = 24;
inline constexpr size_t kSize = kInfoOffset + inform_info::kSize;
inline constexpr Field kSubscriber = BytesAt(0, 16, 0);

}  // namespace ibfab::inform_info_record

namespace ibfab::sm_info_record {

inline constexpr uint16_t kAttribute = 0x18;
inline constexpr size_t kSize = 25;
inline constexpr Field kLid = BytesAt(0, 2, 0);
inline constexpr Field kGuid = BytesAt(4, 8);
inline constexpr Field kActivity = BytesAt(20, 4);

}  // namespace ibfab::sm_info_record

namespace ibfab::link_record {

inline constexpr uint16_t kAttribute = 0x20;
inline constexpr size_t kSize = 6;
inline constexpr Field kFromLid = BytesAt(0, 2, 0);
inline constexpr Field kFromPort = BytesAt(2, 1);
inline constexpr Field kToPort = BytesAt(3, 1);
inline constexpr Field kToLid = BytesAt(4, 2);

}  // namespace ibfab::link_record

namespace ibfab::member_record {

inline constexpr uint16_t kAttribute = 0x38;
inline constexpr size_t kSize = 52;
inline constexpr Field kMgid = BytesAt(0, 16);

}  // namespace ibfab::member_record
