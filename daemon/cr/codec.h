#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/error.h"
#include "daemon/cr/settings.h"
#include "daemon/mad/mad.h"

// The MADs of CR-space access. Requests come without a key: CrLink adds it.

namespace ibfab {

inline constexpr Reason kCrLocked{"cr_locked", absl::StatusCode::kPermissionDenied};

// What a device with locked CR-space gives in place of data.
inline constexpr uint32_t kLockedMarker = 0xbad0cafe;

using Dwords = absl::Span<const uint32_t>;

struct CrRange {
  uint32_t address;  // In bytes.
  uint32_t count;    // In dwords.
};

// The address of each dword, in order. INVALID_ARGUMENT for none, for more than `limit`, and for
// any that is unaligned or out of the carrier's reach.
absl::StatusOr<std::vector<uint32_t>> ListAddresses(absl::Span<const CrRange> ranges,
                                                    Carrier carrier, size_t limit);

// The addresses that one MAD carries: a block of consecutive ones, or a list of records.
class CrChunk {
 public:
  CrChunk() = default;

  // Takes as many as fit from the front of `addresses`, which must outlive it. With a `mask` it
  // uses records if the carrier has them, so that the device can leave the other bits alone.
  CrChunk(Carrier carrier, Dwords addresses, std::optional<uint32_t> mask = std::nullopt);

  size_t size() const { return addresses_.size(); }
  uint32_t first_address() const { return addresses_.front(); }

  // `values` has at least size() elements, here and below.
  Mad ReadRequest() const;
  Mad WriteRequest(Dwords values) const;

  // These fail with kMadStatus, kCrLocked or kBadReply.
  absl::Status ParseRead(const Mad& reply, absl::Span<uint32_t> values) const;
  absl::Status CheckWrite(const Mad& reply, Dwords values) const;

 private:
  Mad Request(Method method) const;
  size_t ValueOffset(size_t index) const;

  Dwords addresses_;
  uint32_t mask_ = 0;
  Carrier carrier_{};
  bool records_ = false;
};

// From the vendor's GeneralInfo attribute.
struct Firmware {
  static Mad Request();
  static absl::StatusOr<Firmware> Parse(const Mad& reply);

  std::string version;
  std::string psid;  // Safe to print.
  uint16_t device_id = 0;
  uint32_t uptime_seconds = 0;
};

// From the NodeInfo SMP: who answers at a LID.
struct NodeIdentity {
  static Mad Request();
  static absl::StatusOr<NodeIdentity> Parse(const Mad& reply);

  friend bool operator==(const NodeIdentity&, const NodeIdentity&) = default;

  Guid system{};
  Guid node{};
  Guid port{};
};

// Puts `key` where the request's class and attribute want it.
void SetKey(Mad& request, DeviceKey key);

}  // namespace ibfab
