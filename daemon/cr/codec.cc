#include "daemon/cr/codec.h"

#include <endian.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/text.h"
#include "daemon/scheduler/request.h"

namespace ibfab {
namespace {

constexpr MgmtClass kVendorClass{0x0a};
constexpr uint8_t kClassVersion = 1;

struct Layout {
  MgmtClass mgmt_class;
  uint16_t attribute;
  size_t data_offset;
  size_t block_dwords;
  size_t records;
  uint64_t block_end;  // Blocks stay below this address.
};

// Blocks have 24 bits of address, but mstflint uses records from the last dword below 8 MiB on.
constexpr Layout kClass0a{kVendorClass, 0x0050, 32, 56, 18, 0x7ffffc};
constexpr Layout kSmp{MgmtClass::kSmp, 0xff50, 72, 14, 4, 0x7ffffc};
// There is room for more, but this is all that ibis is known to ask of a device.
constexpr Layout kClass09{MgmtClass{0x09}, 0x0050, 32, 1, 0, 0x1000000};

constexpr size_t kRecordBytes = 12;  // Address, value, mask.
constexpr uint32_t kRecordMode = 2 << 22;

const Layout& LayoutOf(Carrier carrier) {
  if (carrier == Carrier::kClass0a) return kClass0a;
  return carrier == Carrier::kSmp ? kSmp : kClass09;
}

uint32_t GetDword(const Mad& mad, size_t offset) {
  uint32_t value = 0;
  std::memcpy(&value, &mad.bytes[offset], sizeof value);
  return be32toh(value);
}

void SetDword(Mad& mad, size_t offset, uint32_t value) { mad.Set(BytesAt(offset, 4), value); }

absl::Status Locked(uint32_t address) {
  return Fail(kCrLocked, absl::StrFormat("CR-space is locked (secure host): %#x came back as %#x",
                                         address, kLockedMarker));
}

}  // namespace

absl::StatusOr<std::vector<uint32_t>> ListAddresses(absl::Span<const CrRange> ranges,
                                                    Carrier carrier, size_t limit) {
  uint64_t total = 0;
  for (const auto [address, count] : ranges) {
    const uint64_t end = address + uint64_t{4} * count;
    if (address % 4 != 0) {
      return absl::InvalidArgumentError(
          absl::StrFormat("address %#x is not a multiple of 4", address));
    }
    if (end > uint64_t{1} << 32) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "%d dwords from %#x run past the end of the 32-bit address space", count, address));
    }
    if (carrier == Carrier::kClass09 && end > kClass09.block_end) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "class 0x09 carries 24 bits of address, too few for %#x; use another carrier", end - 4));
    }
    total += count;
  }
  if (total == 0) return absl::InvalidArgumentError("the request names no address");
  if (total > limit) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%d dwords for each device, but the limit is %d", total, limit));
  }
  std::vector<uint32_t> addresses;
  addresses.reserve(total);
  for (const auto [address, count] : ranges) {
    for (uint32_t i = 0; i < count; ++i) addresses.push_back(address + 4 * i);
  }
  return addresses;
}

CrChunk::CrChunk(Carrier carrier, Dwords addresses, std::optional<uint32_t> mask)
    : mask_(mask.value_or(0xffffffff)), carrier_(carrier) {
  const Layout& layout = LayoutOf(carrier);
  const size_t longest = std::min(addresses.size(), layout.block_dwords);
  size_t block = 0;
  while (block < longest && addresses[block] == addresses[0] + 4 * block &&
         addresses[block] < layout.block_end) {
    ++block;
  }
  const size_t records = std::min(addresses.size(), layout.records);
  records_ = records > (mask ? 0 : block);
  addresses_ = addresses.first(records_ ? records : block);
}

size_t CrChunk::ValueOffset(size_t index) const {
  return LayoutOf(carrier_).data_offset + (records_ ? index * kRecordBytes + 4 : index * 4);
}

Mad CrChunk::Request(Method method) const {
  const Layout& layout = LayoutOf(carrier_);
  const uint32_t address = first_address();
  const uint32_t where = records_ ? kRecordMode : (address >> 16 << 24) | (address & 0xffff);
  Mad mad = Mad::Request(layout.mgmt_class, kClassVersion, method, layout.attribute,
                         where | size() << 16);
  for (size_t i = 0; records_ && i < size(); ++i) {
    SetDword(mad, ValueOffset(i) - 4, addresses_[i]);
    SetDword(mad, ValueOffset(i) + 4, mask_);
  }
  return mad;
}

Mad CrChunk::ReadRequest() const { return Request(Method::kGet); }

Mad CrChunk::WriteRequest(Dwords values) const {
  Mad mad = Request(Method::kSet);
  for (size_t i = 0; i < size(); ++i) SetDword(mad, ValueOffset(i), values[i]);
  return mad;
}

absl::Status CrChunk::ParseRead(const Mad& reply, absl::Span<uint32_t> values) const {
  if (reply.status() != 0) return CheckMadStatus(reply.status());
  for (size_t i = 0; i < size(); ++i) {
    const size_t offset = ValueOffset(i);
    values[i] = GetDword(reply, offset);
    if (values[i] == kLockedMarker) return Locked(addresses_[i]);
    if (records_ && GetDword(reply, offset - 4) != addresses_[i]) {
      return Fail(kBadReply, absl::StrFormat("asked for %#x, but the reply is about %#x",
                                             addresses_[i], GetDword(reply, offset - 4)));
    }
  }
  return absl::OkStatus();
}

absl::Status CrChunk::CheckWrite(const Mad& reply, Dwords values) const {
  if (reply.status() != 0) return CheckMadStatus(reply.status());
  for (size_t i = 0; i < size(); ++i) {
    if (GetDword(reply, ValueOffset(i)) == kLockedMarker && values[i] != kLockedMarker) {
      return Locked(addresses_[i]);
    }
  }
  return absl::OkStatus();
}

Mad Firmware::Request() {
  constexpr uint16_t kGeneralInfo = 0x0017;
  return Mad::Request(kVendorClass, kClassVersion, Method::kGet, kGeneralInfo);
}

absl::StatusOr<Firmware> Firmware::Parse(const Mad& reply) {
  if (reply.status() != 0) return CheckMadStatus(reply.status());
  // Newer devices have a dword for each part of the version, and older ones only a byte.
  const bool wide = GetDword(reply, 100) != 0;
  const auto part = [&](int i) {
    return wide ? GetDword(reply, 100 + 4 * i) : reply.bytes[65 + i];
  };
  const absl::string_view psid(reinterpret_cast<const char*>(&reply.bytes[80]), 16);
  return Firmware{.version = absl::StrFormat("%d.%d.%04d", part(0), part(1), part(2)),
                  .psid = Printable(psid.substr(0, psid.find('\0'))),
                  .device_id = static_cast<uint16_t>(reply.Get(BytesAt(34, 2))),
                  .uptime_seconds = GetDword(reply, 60)};
}

Mad NodeIdentity::Request() {
  constexpr uint16_t kNodeInfo = 0x0011;
  return Mad::Request(MgmtClass::kSmp, kClassVersion, Method::kGet, kNodeInfo);
}

absl::StatusOr<NodeIdentity> NodeIdentity::Parse(const Mad& reply) {
  if (reply.status() != 0) return CheckMadStatus(reply.status());
  return NodeIdentity{.system = Guid{reply.Get(BytesAt(68, 8))},
                      .node = Guid{reply.Get(BytesAt(76, 8))},
                      .port = Guid{reply.Get(BytesAt(84, 8))}};
}

void SetKey(Mad& request, DeviceKey key) {
  request.Set(BytesAt(24, 8), static_cast<uint64_t>(key));
  if (request.attribute() == kSmp.attribute)
    request.Set(BytesAt(64, 8), static_cast<uint64_t>(key));
}

}  // namespace ibfab
