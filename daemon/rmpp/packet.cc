#include "daemon/rmpp/packet.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/units.h"

namespace ibfab::rmpp {
namespace {

constexpr uint8_t kNoResponseTime = 0x1f;
constexpr uint8_t kOwnResponseTime = 17;  // Half a second.

absl::string_view Meaning(Code code) {
  switch (code) {
    case Code::kResourcesExhausted:
      return "out of resources";
    case Code::kTookTooLong:
      return "it stalled";
    case Code::kBadLength:
      return "its segments and its length disagree";
    case Code::kBadFirst:
      return "the First flag and the segment number disagree";
    case Code::kBadType:
      return "unknown packet type";
    case Code::kWindowTooSmall:
      return "window too small";
    case Code::kSegmentTooBig:
      return "segment number too big";
    case Code::kIllegalStatus:
      return "illegal status";
    case Code::kBadVersion:
      return "unsupported version";
    case Code::kTooManyRetries:
      return "too many retries";
    default:
      return "no reason given";
  }
}

Mad Answer(const Mad& received, Type type) {
  Mad mad = Packet(received, type);
  mad.set_method(Flipped(received.method()));
  return mad;
}

}  // namespace

Mad Packet(const Mad& model, Type type) {
  Mad mad;
  std::copy_n(model.bytes.begin(), RmppDataOffset(model.mgmt_class()), mad.bytes.begin());
  std::fill(mad.bytes.begin() + kMadHeaderSize, mad.bytes.begin() + kPayloadOffset, 0);
  mad.Set(kVersion, 1);
  mad.Set(kType, static_cast<uint8_t>(type));
  mad.Set(kResponseTime, kOwnResponseTime);
  mad.Set(kActive, 1);
  return mad;
}

Mad Ack(const Mad& received, uint32_t segment, uint32_t window_last) {
  Mad mad = Answer(received, Type::kAck);
  mad.Set(kSegment, segment);
  mad.Set(kWindowLast, window_last);
  return mad;
}

Mad Refusal(const Mad& received, Code code) {
  Mad mad = Answer(received, code == Code::kResourcesExhausted ? Type::kStop : Type::kAbort);
  mad.Set(kStatus, static_cast<uint8_t>(code));
  return mad;
}

Duration PeerResponseTime(const Mad& mad) {
  const uint32_t code = mad.Get(kResponseTime);
  if (code == kNoResponseTime) return {};
  const std::chrono::duration<double> time(std::min(TimeCodeSeconds(code), 10.0));
  return std::chrono::duration_cast<Duration>(time);
}

absl::Status Broken(absl::string_view who, Code code) {
  return Fail(kTransferFailed, absl::StrCat(who, " ended the transfer: ", Meaning(code),
                                            " (RMPP status ", static_cast<int>(code), ")"));
}

}  // namespace ibfab::rmpp
