#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>

// The lab's own view of a MAD. It shares no code with the daemon, so that a misreading of the
// protocol has to be made twice to go unnoticed.

namespace ibfab::lab {

using Clock = std::chrono::steady_clock;

inline constexpr size_t kMadBytes = 256;
inline constexpr size_t kMadHeaderBytes = 24;
inline constexpr size_t kRmppHeaderEnd = 36;
inline constexpr size_t kSmpData = 64;
inline constexpr size_t kSaData = 56;
inline constexpr uint16_t kPermissiveLid = 0xffff;

enum MadClass : uint8_t {
  kLidRoutedSmp = 0x01,
  kSubnetAdministration = 0x03,
  kPerformance = 0x04,
  kBaseboard = 0x05,
  kCommunication = 0x07,
  kIbisVendor = 0x09,
  kMellanoxVendor = 0x0a,
  kDirectedSmp = 0x81,
};

enum Method : uint8_t {
  kGet = 0x01,
  kSet = 0x02,
  kTrap = 0x05,
  kReport = 0x06,
  kTrapRepress = 0x07,
  kGetTable = 0x12,
  kResponseBit = 0x80,
};

enum MadStatus : uint16_t {
  kBusy = 0x0001,
  kUnsupported = 0x000c,
  kInvalidField = 0x001c,
  kNoResources = 0x0100,
  kDirectionBit = 0x8000,
};

enum RmppType : uint8_t { kData = 1, kAck = 2, kStop = 3, kAbort = 4 };
enum RmppFlag : uint8_t { kActive = 1, kFirst = 2, kLast = 4 };

constexpr bool IsSmpClass(uint8_t c) { return c == kLidRoutedSmp || c == kDirectedSmp; }
constexpr bool HasOui(uint8_t c) { return c >= 0x30 && c <= 0x4f; }

// Where a class's data starts, after the headers that each RMPP segment repeats.
constexpr size_t DataOffset(uint8_t c) {
  if (c == kSubnetAdministration) return kSaData;
  if (c == 0x06 || c == 0x10 || c == 0x12) return 64;
  return HasOui(c) ? 40 : kMadHeaderBytes;
}
constexpr bool IsRmppClass(uint8_t c) { return DataOffset(c) != kMadHeaderBytes; }

struct Mad {
  std::array<uint8_t, kMadBytes> bytes{};

  // A big-endian field.
  template <typename T>
  T Get(size_t offset) const {
    uint64_t value = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < sizeof(T); ++i) value = value << 8 | bytes[offset + i];
    return static_cast<T>(value);
  }
  template <typename T>
  void Set(size_t offset, uint64_t value) {
#pragma GCC unroll 8
    for (size_t i = 0; i < sizeof(T); ++i) bytes[offset + i] = value >> 8 * (sizeof(T) - 1 - i);
  }

  uint8_t mad_class() const { return bytes[1]; }
  uint8_t class_version() const { return bytes[2]; }
  uint8_t method() const { return bytes[3]; }
  uint64_t tid() const { return Get<uint64_t>(8); }
  uint32_t agent_number() const { return Get<uint32_t>(8); }
  uint16_t attribute() const { return Get<uint16_t>(16); }
  uint32_t modifier() const { return Get<uint32_t>(20); }
  uint64_t key() const { return Get<uint64_t>(24); }  // M_Key or vendor key.
  uint32_t oui() const { return Get<uint32_t>(36) & 0xffffff; }

  uint8_t rmpp_version() const { return bytes[24]; }
  uint8_t rmpp_type() const { return bytes[25]; }
  bool rmpp_flag(RmppFlag flag) const { return (bytes[26] & flag) != 0; }
  uint8_t rmpp_status() const { return bytes[27]; }
  uint32_t segment() const { return Get<uint32_t>(28); }
  uint32_t length_or_window() const { return Get<uint32_t>(32); }

  bool is_smp() const { return IsSmpClass(mad_class()); }
  bool is_rmpp() const { return IsRmppClass(mad_class()) && rmpp_flag(kActive); }
  bool is_get_or_set() const { return method() == kGet || method() == kSet; }
  bool is_response() const {
    return (method() & kResponseBit) != 0 || method() == kTrapRepress ||
           (mad_class() == kBaseboard && (modifier() & 1) != 0);
  }
  // False for later segments and for ACK, STOP and ABORT.
  bool starts_message() const { return !is_rmpp() || (rmpp_type() == kData && segment() == 1); }

  // Turns a request into its one-MAD reply.
  void MakeResponse(uint16_t status) {
    bytes[3] = (method() == kSet ? uint8_t{kGet} : method()) | kResponseBit;
    Set<uint16_t>(4, mad_class() == kDirectedSmp ? status | kDirectionBit : status);
  }
};

// Indexes Shared::ports.
using PortId = uint32_t;
inline constexpr PortId kNoPort = 0;

// A MAD on the wire.
struct Packet {
  Mad mad;
  PortId source = kNoPort;
  uint16_t slid = 0;
  uint16_t dlid = 0;
  uint16_t pkey_index = 0;  // In the sender's table; once routed, in the receiver's.
  uint16_t agent = 0;       // Once routed: the number of the agent that receives it.
  uint8_t sl = 0;
  bool has_grh = false;
  bool spared = false;          // A subnet manager's SMP, which no fault touches.
  bool from_simulator = false;  // Has not met the faults of the return trip yet.
};

// `mad`, addressed to where `received` came from.
inline Packet ReplyTo(const Packet& received, PortId receiver, const Mad& mad) {
  return {.mad = mad,
          .source = receiver,
          .slid = received.dlid,
          .dlid = received.slid,
          .pkey_index = received.pkey_index,
          .sl = received.sl,
          .has_grh = received.has_grh};
}

}  // namespace ibfab::lab
