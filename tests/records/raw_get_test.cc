#include "daemon/records/raw_get.h"

#include <gtest/gtest.h>

namespace ibfab {
namespace {

v1::GetMadsRequest Get(uint32_t mgmt_class, uint32_t attribute) {
  v1::GetMadsRequest request;
  request.set_mgmt_class(mgmt_class);
  request.set_attribute(attribute);
  if (mgmt_class >= 0x30) request.set_oui(0x2c9);
  return request;
}

TEST(RawGetTest, RefusesCrSpaceAndRegistersOnEveryClass) {
  for (uint32_t mgmt_class = 0; mgmt_class < 0x200; ++mgmt_class) {
    for (const uint32_t attribute : {0x50, 0x51, 0xff50, 0xff52, 0xff53, 0x10050}) {
      EXPECT_FALSE(MakeRawGet(Get(mgmt_class, attribute)).ok()) << mgmt_class << " " << attribute;
    }
  }
}

TEST(RawGetTest, RefusesAResetButNotItsStandardNamesakes) {
  for (const uint32_t mgmt_class : {0x09, 0x0a, 0x0f, 0x1a, 0x30, 0x4f}) {
    EXPECT_TRUE(Is(MakeRawGet(Get(mgmt_class, 0x12)).status(), kUnsafeAttribute)) << mgmt_class;
  }
  EXPECT_TRUE(MakeRawGet(Get(0x01, 0x12)).ok());
  EXPECT_TRUE(MakeRawGet(Get(0x04, 0x12)).ok());
}

TEST(RawGetTest, PutsKeyAndDataWhereTheClassHasThem) {
  for (const auto& [mgmt_class, offset] : {std::pair(0x01, 64), {0x04, 64}, {0x0a, 32}}) {
    v1::GetMadsRequest request = Get(mgmt_class, 0x17);
    request.set_key(0xabcd);
    request.set_data("Z");
    const Mad mad = MakeRawGet(request).value();
    EXPECT_EQ(mad.method(), Method::kGet);
    EXPECT_EQ(mad.Get(BytesAt(24, 8)), 0xabcdU);
    EXPECT_EQ(mad.bytes[offset], 'Z');
    const Outcome outcome{.reply = mad};
    EXPECT_EQ(RawGetData(outcome).value()[0], 'Z');
  }
}

TEST(RawGetTest, RefusesWhatDoesNotFit) {
  v1::GetMadsRequest request = Get(0x01, 0x11);
  request.set_data(std::string(65, 0));
  EXPECT_FALSE(MakeRawGet(request).ok());
  request = Get(0x30, 0x11);
  EXPECT_EQ(MakeRawGet(request).value().Get(Mad::kOui), 0x2c9U);
  request.set_key(1);  // It would land in the RMPP header.
  EXPECT_FALSE(MakeRawGet(request).ok());
}

TEST(RawGetTest, ABadStatusIsAnError) {
  Outcome outcome;
  outcome.reply.Set(Mad::kStatus, 0x000c);
  EXPECT_EQ(MadStatusOf(RawGetData(outcome).status()), 0x000c);
}

}  // namespace
}  // namespace ibfab
