#include <gtest/gtest.h>

#include <fstream>

#include "common/error.h"
#include "common/ids.h"
#include "common/text.h"
#include "common/units.h"

namespace ibfab {
namespace {

std::string FileWith(const std::string& contents) {
  std::string path = testing::TempDir() + "/text";
  std::ofstream(path) << contents;
  return path;
}

TEST(TextTest, ReadsAFileAsWindowsSavesIt) {
  const auto text = ReadTextFile(FileWith("\xef\xbb\xbf one \r\n\r\n# note\r\ntwo\rthree"));
  ASSERT_TRUE(text.ok());
  const std::vector<Line> lines = ContentLines(*text);
  ASSERT_EQ(lines.size(), 3);
  EXPECT_EQ(lines[0].text, "one");
  EXPECT_EQ(lines[1].number, 4);
  EXPECT_EQ(lines[2].text, "three");
}

TEST(TextTest, RefusesUtf16AndFolders) {
  EXPECT_TRUE(absl::IsInvalidArgument(ReadTextFile(FileWith({"1\0\n\0", 4})).status()));
  EXPECT_FALSE(ReadTextFile(testing::TempDir()).ok());
}

TEST(TextTest, ParsesDecimalAndHexOnly) {
  EXPECT_EQ(ParseNumber("010"), 10);
  EXPECT_EQ(ParseNumber("0XfF"), 255);
  for (const char* bad : {"", "0x", "-1", "1 ", "1e3", "18446744073709551616"}) {
    EXPECT_EQ(ParseNumber(bad), std::nullopt) << bad;
  }
}

TEST(TextTest, KeepsDeviceTextHarmless) {
  EXPECT_EQ(Printable("n\xc5\x93ud 1"), "n\xc5\x93ud 1");
  EXPECT_EQ(Printable("\x1b[2J\n\xff\xc2\x9b\xc0\xaf\xe2"),
            R"(\x1b[2J\x0a\xff\xc2\x9b\xc0\xaf\xe2)");
}

TEST(IdsTest, GidsUseIpv6Notation) {
  const Gid gid{0xfe80000000000000, Guid{0x0002c90300080e85}};
  EXPECT_EQ(ToString(gid), "fe80::2:c903:8:e85");
  EXPECT_EQ(ParseGid("FE80::2:c903:8:e85"), gid);
  EXPECT_EQ(ParseGid("node1"), std::nullopt);
}

TEST(UnitsTest, RateCodesAreNotInOrderOfSpeed) {
  EXPECT_GT(RateGbps(4), RateGbps(5));
  EXPECT_EQ(RateCode(400), 21);
  EXPECT_EQ(RateGbps(63), 0);
  EXPECT_EQ(MtuCode(0), std::nullopt);
  EXPECT_EQ(TimeCode(200ms), 16);
}

TEST(ErrorTest, CarriesReasonAndMadStatus) {
  constexpr Reason kReason{"bad_luck", absl::StatusCode::kAborted};
  const absl::Status status = Fail(kReason, "text", 0x1c);
  EXPECT_TRUE(Is(status, kReason));
  EXPECT_EQ(MadStatusOf(status), 0x1c);
  EXPECT_EQ(ReasonOf(absl::NotFoundError("")), "not_found");
}

}  // namespace
}  // namespace ibfab
