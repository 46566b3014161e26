#include "daemon/records/table_query.h"

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include "absl/strings/escaping.h"
#include "daemon/sa/layouts.h"

namespace ibfab {
namespace {

using ::testing::HasSubstr;
using Record = std::vector<uint8_t>;

constexpr uint64_t kPrefix = 0xfec0000000000001;

class TableQueryTest : public ::testing::Test {
 protected:
  absl::StatusOr<TableQuery> Make(const std::string& text) {
    v1::QuerySaRequest request;
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &request));
    return TableQuery::Make(request, *nodes_, context_);
  }

  SaQuery Sent(const std::string& text) { return Make(text).value().plan().query; }
  std::string Error(const std::string& text) { return std::string(Make(text).status().message()); }
  std::string Refusal(const std::string& text) { return ReasonOf(Make(text).status()); }

  // A record of zeros, but for these bytes.
  bool Matches(const std::string& text, std::initializer_list<std::pair<int, int>> bytes) {
    Record record(200);
    for (const auto& [at, value] : bytes) record[at] = value;
    response_.Clear();
    return Make(text).value().Offer(record, response_);
  }

  void UseLmc(uint8_t lmc) {
    nodes_.emplace(std::vector<Port>{{.gid = {kPrefix, Guid{1}}, .lid = Lid{4}, .lmc = lmc},
                                     {.gid = {kPrefix, Guid{2}}, .lid = Lid{9}}});
  }

  static std::vector<Match> Ends(int first, int count) {
    std::vector<Match> ends;
    for (int i = first; i < first + count; ++i)
      ends.push_back({.lid = Lid(i), .gid = {kPrefix, Guid(i)}});
    return ends;
  }

  void SetUp() override { UseLmc(0); }

  std::optional<NodeMap> nodes_;
  TableContext context_{.admin = true, .daemon_has_key = true, .max_multipath_gids = 11};
  v1::QuerySaResponse response_;
};

TEST_F(TableQueryTest, BuildsTheMaskFromFieldsThatArePresent) {
  EXPECT_EQ(Sent("nodes {}").mask, 0U);
  EXPECT_EQ(Sent("paths { sl: 0 }").mask, 1U << 15);
  EXPECT_EQ(Sent("paths { service_id: 5 }").mask, 0b11U);
  const SaQuery query = Sent("nodes { type: NODE_TYPE_SWITCH description: 'ab' }");
  EXPECT_EQ(query.mask, 1U << 4 | 1U << 14);
  EXPECT_EQ(std::tuple(query.record[6], query.record[45], query.record[46]), std::tuple(2, 'b', 0));
  EXPECT_EQ(Sent("sms { state: STATE_MASTER }").record[24], 3);
}

TEST_F(TableQueryTest, SendsASelectorAndAValidValueTogether) {
  for (const auto& [filter, byte] : {std::pair("mtu_bytes: 2048", 0x84),
                                     {"mtu_code: 3 mtu_selector: SELECTOR_GREATER", 0x03},
                                     {"mtu_selector: SELECTOR_BEST", 0xc2}}) {
    const SaQuery query = Sent(std::string("paths {") + filter + "}");
    EXPECT_EQ(query.mask, 0b11U << 16) << filter;
    EXPECT_EQ(query.record[54], byte) << filter;
  }
  EXPECT_EQ(Sent("paths { lifetime_seconds: 1.07 }").record[56], 0x80 | 18);
}

TEST_F(TableQueryTest, ComparesRatesBySpeedAndNotByCode) {
  const std::string over_40 = "paths { rate_gbps: 40 rate_selector: SELECTOR_GREATER }";
  EXPECT_FALSE(Matches(over_40, {{55, 15}}));  // 25 Gb/s.
  EXPECT_FALSE(Matches(over_40, {{55, 7}}));
  EXPECT_TRUE(Matches(over_40, {{55, 12}}));
  EXPECT_TRUE(Matches(over_40, {{55, 60}}));  // Unknown to us, and chosen by the SA.
  EXPECT_TRUE(Matches("paths { rate_gbps: 120 rate_selector: SELECTOR_LESS }", {{55, 16}}));
}

TEST_F(TableQueryTest, DropsRecordsThatTheSaShouldHaveFiltered) {
  EXPECT_FALSE(Matches("paths { hop_limit: 3 }", {}));
  EXPECT_FALSE(Matches("subscriptions { trap_number: 64 }", {{51, 65}}));
  EXPECT_TRUE(Matches("subscriptions { trap_number: 64 }", {{51, 64}}));
  EXPECT_EQ(response_.subscriptions(0).trap_number(), 64U);
  EXPECT_TRUE(Matches("paths { service_id: 9 qos_class: 2 numb_path: 1 }", {}));
}

TEST_F(TableQueryTest, MatchesListsBitsAndPartitions) {
  EXPECT_TRUE(Matches("pkeys { pkeys: 0x8001 }", {{13, 1}}));
  EXPECT_FALSE(Matches("pkeys { pkeys: [1, 2] }", {{13, 1}}));
  EXPECT_TRUE(Matches("ports { capability_mask: 2 capabilities: 'sm' }", {{27, 0x0a}}));
  EXPECT_FALSE(Matches("ports { capability_mask: 6 }", {{27, 0x0a}}));
}

TEST_F(TableQueryTest, WithholdsComponentsThatOpenSmMishandles) {
  EXPECT_EQ(Sent("sl2vl { in_port: 255 out_port: 255 }").mask, 0U);
  EXPECT_EQ(Sent("ports { base_lid: 4 }").mask, 0U);
  EXPECT_EQ(Sent("pkeys { block: 9 }").mask, 0U);
  EXPECT_EQ(Sent("links { from_lid: 9 }").mask, 1U);
  UseLmc(2);
  EXPECT_EQ(Sent("links { from_lid: 9 }").mask, 0U);
}

TEST_F(TableQueryTest, FindsAPortByAnyOfItsLids) {
  UseLmc(2);
  EXPECT_TRUE(Matches("nodes { lid: 6 }", {{1, 4}}));
  EXPECT_FALSE(Matches("links { from_lid: 9 }", {{1, 8}}));
  context_.targets = Ends(6, 1);
  EXPECT_TRUE(Matches("links {}", {{1, 4}}));
  EXPECT_FALSE(Matches("links {}", {{1, 9}}));
}

TEST_F(TableQueryTest, NamesWhatIsWrongWithAFilter) {
  EXPECT_THAT(Error(""), HasSubstr("no table"));
  EXPECT_THAT(Error("paths { sl: 16 }"), HasSubstr("sl: the value does not fit"));
  EXPECT_THAT(Error("paths { mtu_bytes: 1500 }"), HasSubstr("256, 512"));
  EXPECT_THAT(Error("paths { mtu_bytes: 256 mtu_code: 1 }"), HasSubstr("one of them"));
  EXPECT_THAT(Error("paths { rate_selector: SELECTOR_LESS }"), HasSubstr("needs a value"));
  EXPECT_THAT(Error("sms { state: STATE_UNSPECIFIED }"), HasSubstr("does not fit"));
  EXPECT_THAT(Error("services { service_key: 'short' }"), HasSubstr("exactly 16 bytes"));
  EXPECT_THAT(Error("nodes { description: '" + std::string(65, 'x') + "' }"), HasSubstr("64"));
  context_.targets = Ends(4, 1);
  EXPECT_THAT(Error("nodes { lid: 4 }"), HasSubstr("not both"));
  EXPECT_THAT(Error("info {}"), HasSubstr("no targets"));
}

TEST_F(TableQueryTest, GivesReadersNoWayToGuessASecret) {
  context_.admin = false;
  for (const char* request :
       {"ports { m_key: 0 }", "sms { sm_key: 1 }", "services { service_key: '' }",
        "subscriptions { qpn: 1 }", "members { port_gid {} }", "members { name: 'a' }",
        "groups { join_state: 1 }", "pkeys {}", "nodes {} sm_key: 1"}) {
    EXPECT_EQ(Refusal(request), "admins_only") << request;
  }
  EXPECT_TRUE(Matches("ports {}", {{4, 0x5e}}));
  EXPECT_FALSE(response_.ports(0).has_m_key());
  EXPECT_EQ(Sent("ports {}").key, std::nullopt);
  EXPECT_EQ(Sent("members {}").key, SmKey{});
  context_.targets = Ends(4, 1);
  EXPECT_EQ(Refusal("members {}"), "admins_only");
}

TEST_F(TableQueryTest, ShowsAdminsSecretsOnlyFromATrustedQuery) {
  EXPECT_TRUE(Matches("ports {}", {{11, 0x5e}}));
  EXPECT_EQ(response_.ports(0).m_key(), 0x5eU);
  context_.daemon_has_key = false;
  EXPECT_TRUE(Matches("ports {}", {}));
  EXPECT_FALSE(response_.ports(0).has_m_key());
  EXPECT_EQ(Refusal("ports { m_key: 1 }"), "needs_sm_key");
  EXPECT_EQ(Sent("ports { m_key: 1 } sm_key: 7").key, SmKey{7});
}

TEST_F(TableQueryTest, SplitsOnlyAPathQueryWithoutEnds) {
  EXPECT_TRUE(Make("paths { sl: 1 }")->plan().survey_from.has_value());
  EXPECT_EQ(Make("paths {}")->plan().outer.size(), 2U);
  EXPECT_FALSE(Make("paths { dlid: 4 }")->plan().survey_from.has_value());
}

TEST_F(TableQueryTest, LaysOutAMultiPathRecord) {
  context_.sources = Ends(1, 1);
  context_.targets = Ends(2, 2);
  const SaQuery query = Sent(
      "multipath { service_id: 0x1122334455667788 pkey: 0x8001 sl: 3 rate_gbps: 100 numb_path: 5 "
      "}");
  EXPECT_EQ(query.method, Method::kGetMulti);
  EXPECT_EQ(query.mask, 0x3932c0U);
  EXPECT_EQ(absl::BytesToHexString(std::string(query.record.begin(), query.record.end())),
            "000000000005800100030090001100010222334455667788"
            "fec00000000000010000000000000001"
            "fec00000000000010000000000000002"
            "fec00000000000010000000000000003");
  EXPECT_THAT(Error("multipath { slid: 1 }"), HasSubstr("not in the filter"));
}

TEST_F(TableQueryTest, RefusesMoreGidsThanTheSaIsKnownToTake) {
  context_.sources = Ends(1, 6);
  context_.targets = Ends(7, 5);
  EXPECT_TRUE(Make("multipath {}").ok());
  context_.targets = Ends(7, 6);
  EXPECT_THAT(Error("multipath {}"), HasSubstr("at most 11"));
  context_.max_multipath_gids = 12;
  EXPECT_EQ(Sent("multipath {}").record.size(), 24U + 12 * 16);
}

TEST_F(TableQueryTest, DoesNotPassOffAFullMultiPathAnswerAsWhole) {
  context_.sources = context_.targets = Ends(1, 2);
  TableQuery query = Make("multipath {}").value();
  for (int i = 0; i < 127; ++i) {
    EXPECT_TRUE(query.Outcome(absl::OkStatus()).ok());
    query.Offer(Record(path_record::kSize), response_);
  }
  EXPECT_TRUE(Is(query.Outcome(absl::OkStatus()), kCutShort));
}

}  // namespace
}  // namespace ibfab
