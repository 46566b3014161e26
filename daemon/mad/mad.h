#pragma once

#include <array>
#include <cstdint>

#include "absl/status/status.h"
#include "common/error.h"
#include "common/ids.h"
#include "daemon/mad/field.h"

namespace ibfab {

inline constexpr size_t kMadSize = 256;
inline constexpr size_t kMadHeaderSize = 24;

// Any other value may be cast to these two.
enum class MgmtClass : uint8_t { kSmp = 0x01, kSa = 0x03, kDirectedSmp = 0x81 };
enum class Method : uint8_t {
  kGet = 0x01,
  kSet = 0x02,
  kReport = 0x06,
  kTrapRepress = 0x07,
  kGetTable = 0x12,
  kGetMulti = 0x14,
  kDelete = 0x15,
  kGetResponse = 0x81,
};

inline constexpr uint16_t kStatusBusy = 0x0001;
inline constexpr uint16_t kStatusRedirect = 0x0002;
inline constexpr uint16_t kStatusUnsupported = 0x000c;  // This method on this attribute.

inline constexpr Reason kMadStatus{"mad_status", absl::StatusCode::kFailedPrecondition};

constexpr bool IsSmp(MgmtClass c) { return c == MgmtClass::kSmp || c == MgmtClass::kDirectedSmp; }

// Vendor range 2, whose MADs carry an OUI.
constexpr bool HasOui(MgmtClass c) { return c >= MgmtClass{0x30} && c <= MgmtClass{0x4f}; }

// Where a class that can use RMPP starts its data, or 0 for any other class.
constexpr size_t RmppDataOffset(MgmtClass c) {
  if (c == MgmtClass::kSa) return 56;
  if (c == MgmtClass{0x06} || c == MgmtClass{0x10} || c == MgmtClass{0x12}) return 64;
  return HasOui(c) ? 40 : 0;
}

// The same method in the other direction.
constexpr Method Flipped(Method method) { return Method(static_cast<uint8_t>(method) ^ 0x80); }

constexpr Method ResponseTo(Method method) {
  return method == Method::kSet ? Method::kGetResponse : Flipped(method);
}

// One management datagram, as on the wire.
struct Mad {
  static constexpr Field kBaseVersion = BytesAt(0, 1);
  static constexpr Field kClass = BytesAt(1, 1);
  static constexpr Field kClassVersion = BytesAt(2, 1);
  static constexpr Field kMethod = BytesAt(3, 1);
  static constexpr Field kStatus = BytesAt(4, 2);
  static constexpr Field kWholeTid = BytesAt(8, 8);
  static constexpr Field kTid = BytesAt(12, 4);  // The kernel owns the upper half.
  static constexpr Field kAttribute = BytesAt(16, 2);
  static constexpr Field kModifier = BytesAt(20, 4);
  static constexpr Field kOui = BytesAt(37, 3);

  static Mad Request(MgmtClass mgmt_class, uint8_t class_version, Method method, uint16_t attribute,
                     uint32_t modifier = 0);

  uint64_t Get(Field field) const { return field.Get(bytes); }
  void Set(Field field, uint64_t value) { field.Set(bytes, value); }

  MgmtClass mgmt_class() const { return MgmtClass(Get(kClass)); }
  Method method() const { return Method(Get(kMethod)); }
  void set_method(Method method) { Set(kMethod, static_cast<uint8_t>(method)); }
  uint32_t tid() const { return Get(kTid); }
  uint16_t attribute() const { return Get(kAttribute); }
  bool is_response() const { return (Get(kMethod) & 0x80) != 0; }

  // Without the direction bit of a directed-route SMP.
  uint16_t status() const {
    return Get(kStatus) & (mgmt_class() == MgmtClass::kDirectedSmp ? 0x7fff : 0xffff);
  }

  std::array<uint8_t, kMadSize> bytes{};
};

// OK for 0, else kMadStatus with the common status bits in words.
absl::Status CheckMadStatus(uint16_t status);

// The GID in the 16 bytes of `field`.
constexpr Gid GetGid(Field field, Bytes bytes) {
  return {BytesAt(field.offset / 8, 8).Get(bytes),
          Guid{BytesAt(field.offset / 8 + 8, 8).Get(bytes)}};
}

constexpr void SetGid(Field field, MutableBytes bytes, const Gid& gid) {
  BytesAt(field.offset / 8, 8).Set(bytes, gid.prefix);
  BytesAt(field.offset / 8 + 8, 8).Set(bytes, Raw(gid.guid));
}

}  // namespace ibfab
