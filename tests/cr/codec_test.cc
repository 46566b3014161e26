#include "daemon/cr/codec.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "daemon/scheduler/request.h"

namespace ibfab {
namespace {

using Addresses = std::vector<uint32_t>;

// A MAD with these bytes at these offsets, and otherwise zero.
Mad Made(std::initializer_list<std::pair<int, const char*>> parts) {
  Mad mad;
  for (const auto& [offset, hex] : parts) {
    std::ranges::copy(absl::HexStringToBytes(absl::StrReplaceAll(hex, {{" ", ""}})),
                      mad.bytes.begin() + offset);
  }
  return mad;
}

Addresses Block(uint32_t address, uint32_t count) {
  return *ListAddresses({{address, count}}, Carrier::kClass0a, 1000);
}

TEST(CrCodecTest, ReadsABlockInClass0a) {
  EXPECT_EQ(CrChunk(Carrier::kClass0a, Block(0xf0014, 1)).ReadRequest().bytes,
            Made({{0, "01 0a 01 01"}, {16, "0050 0000 0f010014"}}).bytes);
  EXPECT_EQ(CrChunk(Carrier::kClass0a, Block(0x100000, 60)).ReadRequest().bytes,
            Made({{0, "01 0a 01 01"}, {16, "0050 0000 10380000"}}).bytes);
}

TEST(CrCodecTest, WritesAsIbisDoes) {
  Mad mad = CrChunk(Carrier::kClass09, Block(0x123450, 1)).WriteRequest({0xdeadbeef});
  SetKey(mad, DeviceKey{0x1122334455667788});
  EXPECT_EQ(mad.bytes,
            Made({{0, "01 09 01 02"}, {16, "0050 0000 12013450 1122334455667788 deadbeef"}}).bytes);
}

TEST(CrCodecTest, UsesTwelveByteRecordsForHighAddresses) {
  EXPECT_EQ(CrChunk(Carrier::kClass0a, Block(0x01234560, 2)).WriteRequest({1, 2}).bytes,
            Made({{0, "01 0a 01 02"},
                  {16, "0050 0000 00820000"},
                  {32, "01234560 00000001 ffffffff 01234564 00000002 ffffffff"}})
                .bytes);
}

TEST(CrCodecTest, AnSmpHasItsKeyTwice) {
  Mad mad = CrChunk(Carrier::kSmp, Block(0xf0014, 1)).ReadRequest();
  SetKey(mad, DeviceKey{0xabcd});
  EXPECT_EQ(
      mad.bytes,
      Made({{0, "01 01 01 01"}, {16, "ff50 0000 0f010014"}, {30, "abcd"}, {70, "abcd"}}).bytes);
}

TEST(CrCodecTest, FillsEachCarrier) {
  const Addresses low = Block(0, 100);
  const Addresses high = Block(0x800000, 100);
  EXPECT_EQ(CrChunk(Carrier::kClass0a, low).size(), 56);
  EXPECT_EQ(CrChunk(Carrier::kClass0a, high).size(), 18);
  EXPECT_EQ(CrChunk(Carrier::kSmp, low).size(), 14);
  EXPECT_EQ(CrChunk(Carrier::kSmp, high).size(), 4);
}

TEST(CrCodecTest, RefusesAddressesInsteadOfCuttingThem) {
  const auto ok = [](CrRange range, Carrier carrier = Carrier::kClass0a) {
    return ListAddresses({range}, carrier, 100).ok();
  };
  EXPECT_TRUE(ok({0xfffffffc, 1}));
  EXPECT_FALSE(ok({0xfffffffc, 2}));
  EXPECT_FALSE(ok({2, 1}));
  EXPECT_FALSE(ok({0, 101}));
  EXPECT_FALSE(ok({0x1000000, 1}, Carrier::kClass09));
}

TEST(CrCodecTest, TakesNeitherTheLockedMarkerNorAnotherAddressAsData) {
  const Addresses addresses = Block(0x01234560, 1);
  const CrChunk chunk(Carrier::kClass0a, addresses);
  uint32_t value = 0;
  EXPECT_TRUE(Is(chunk.ParseRead(Made({{32, "01234560 bad0cafe"}}), {&value, 1}), kCrLocked));
  EXPECT_TRUE(Is(chunk.ParseRead(Made({{32, "01234564 00000007"}}), {&value, 1}), kBadReply));
}

TEST(KeyFileTest, ReadsWhatOpenSmAndEditorsWrite) {
  EXPECT_THAT(
      *ParseKeyFile("0x01 0x0a\n\n  0X02\t0x0B \r\n\r\n# spare\r\n"),
      testing::ElementsAre(std::pair(Guid{1}, DeviceKey{10}), std::pair(Guid{2}, DeviceKey{11})));
  EXPECT_FALSE(ParseKeyFile("0x01 0x0a\n0x01 0x0b\n").ok());
}

}  // namespace
}  // namespace ibfab
