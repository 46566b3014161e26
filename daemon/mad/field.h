#pragma once

#include <cstdint>
#include <span>

namespace ibfab {

using Bytes = std::span<const uint8_t>;
using MutableBytes = std::span<uint8_t>;

// A big-endian field of a MAD or a record. The caller checks that the bytes are long enough.
struct Field {
  uint16_t offset;  // In bits, from the most significant bit of the first byte.
  uint16_t bits;    // Get and Set need the field to lie within eight bytes.
  uint64_t mask;    // Its bits in an SA component mask, if it has any.

  constexpr uint64_t Get(Bytes bytes) const {
    uint64_t value = 0;
#pragma GCC unroll 8
    for (unsigned i = offset / 8; i < end_byte(); ++i) value = value << 8 | bytes[i];
    return value >> shift() & ones();
  }

  constexpr void Set(MutableBytes bytes, uint64_t value) const {
    uint64_t keep = ~(ones() << shift());
    value = (value & ones()) << shift();
#pragma GCC unroll 8
    for (unsigned i = end_byte(); i > offset / 8U; --i, value >>= 8, keep >>= 8) {
      bytes[i - 1] = static_cast<uint8_t>((bytes[i - 1] & keep) | value);
    }
  }

  constexpr uint64_t ones() const { return bits >= 64 ? ~uint64_t{0} : (uint64_t{1} << bits) - 1; }
  constexpr unsigned end_byte() const { return (offset + bits + 7U) / 8; }
  constexpr unsigned shift() const { return end_byte() * 8 - offset - bits; }
};

inline constexpr int kNoMaskBit = -1;

// `bits` bits that start `skip` bits below the top of byte `byte`.
constexpr Field BitsAt(int byte, int skip, int bits, int mask_bit = kNoMaskBit) {
  return {static_cast<uint16_t>(byte * 8 + skip), static_cast<uint16_t>(bits),
          mask_bit == kNoMaskBit ? 0 : uint64_t{1} << mask_bit};
}

constexpr Field BytesAt(int byte, int count, int mask_bit = kNoMaskBit) {
  return BitsAt(byte, 0, count * 8, mask_bit);
}

}  // namespace ibfab
