#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "common/error.h"
#include "common/time.h"
#include "daemon/mad/mad.h"

// The RMPP header. Nothing in this package touches a descriptor or reads a clock.

namespace ibfab::rmpp {

// The transfer broke off, and might succeed if tried again.
inline constexpr Reason kTransferFailed{"transfer_failed", absl::StatusCode::kAborted};
inline constexpr Reason kTransferTooLarge{"transfer_too_large",
                                          absl::StatusCode::kResourceExhausted};

inline constexpr Field kVersion = BytesAt(24, 1);
inline constexpr Field kType = BytesAt(25, 1);
inline constexpr Field kResponseTime = BitsAt(26, 0, 5);
inline constexpr Field kLast = BitsAt(26, 5, 1);
inline constexpr Field kFirst = BitsAt(26, 6, 1);
inline constexpr Field kActive = BitsAt(26, 7, 1);
inline constexpr Field kStatus = BytesAt(27, 1);
inline constexpr Field kSegment = BytesAt(28, 4);
inline constexpr Field kLength = BytesAt(32, 4);      // In DATA.
inline constexpr Field kWindowLast = BytesAt(32, 4);  // In an ACK.

// Lengths count from here, so they include the class header, once for every segment.
inline constexpr size_t kPayloadOffset = 36;
inline constexpr size_t kFullLength = kMadSize - kPayloadOffset;

enum class Type : uint8_t { kData = 1, kAck = 2, kStop = 3, kAbort = 4 };

enum class Code : uint8_t {
  kNormal = 0,
  kResourcesExhausted = 1,  // The only one for STOP; the rest are for ABORT.
  kTookTooLong = 118,
  kBadLength = 119,
  kBadFirst = 120,
  kBadType = 121,
  kWindowTooSmall = 122,
  kSegmentTooBig = 123,
  kIllegalStatus = 124,
  kBadVersion = 125,
  kTooManyRetries = 126,
  kUnspecified = 127,
};

// What a state machine wants sent, in order.
using Outbox = std::vector<Mad>;

inline bool IsActive(const Mad& mad) {
  return RmppDataOffset(mad.mgmt_class()) != 0 && mad.Get(kActive) != 0;
}
inline Type TypeOf(const Mad& mad) { return Type(mad.Get(kType)); }
inline Code CodeOf(const Mad& mad) { return Code(mad.Get(kStatus)); }

// The headers of `model`, made into an active packet of `type`, with no data.
Mad Packet(const Mad& model, Type type);

// An ACK, and a STOP or ABORT as `code` requires, that answer `received`.
Mad Ack(const Mad& received, uint32_t segment, uint32_t window_last);
Mad Refusal(const Mad& received, Code code);

// How long the packet's sender says it may take to react, up to ten seconds; 0 if it does not say.
Duration PeerResponseTime(const Mad& mad);

// kTransferFailed, with `code` in words. `who` is "we" or "the peer".
absl::Status Broken(absl::string_view who, Code code);

}  // namespace ibfab::rmpp
