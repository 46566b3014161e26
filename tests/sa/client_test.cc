#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "daemon/sa/layouts.h"
#include "daemon/sa/probe.h"
#include "tests/support/rig.h"

namespace ibfab {
namespace {

using testing::HasSubstr;

class SaClientTest : public testing::Test, public Rig {
 protected:
  absl::StatusOr<SaRecords> Ask(SaQuery query, Duration limit = 10s) {
    std::optional<absl::StatusOr<SaRecords>> result;
    const Ticket ticket = sa.Send(std::move(query), {.deadline = timeline.now() + limit},
                                  [&](auto records) { result = std::move(records); });
    RunUntil([&] { return result.has_value(); });
    return result.value();
  }

  // A table of attribute 0x99, whatever is asked.
  void AnswerWithTable(uint16_t stride_words, size_t bytes) {
    on_other = [=, this](const FakeWire::Packet& packet) {
      if (rmpp::IsActive(packet.mad)) return;
      Mad headers = packet.mad;
      headers.Set(BytesAt(44, 2), stride_words);
      std::vector<uint8_t> payload(bytes);
      for (size_t i = 0; i < bytes; ++i) payload[i] = i / 8;
      wire.AnswerWithTransfer(packet, headers, payload);
    };
  }

  void AnswerWithStatus(uint16_t status) {
    on_other = [=, this](FakeWire::Packet packet) {
      packet.mad.Set(Mad::kStatus, status);
      wire.Answer(packet, packet.mad);
    };
  }

  SaQuality Probe() {
    std::optional<SaQuality> quality;
    const SaProbe probe(timeline, scheduler, sa, port.get(), {}, [&](auto q) { quality = q; });
    RunUntil([&] { return quality.has_value(); });
    return quality.value();
  }
};

TEST_F(SaClientTest, StepsThroughATableByTheSasStrideAcrossSegments) {
  AnswerWithTable(/*stride_words=*/15, 5 * 120);
  const auto records = Ask({.attribute = 0x99, .record_size = 108});
  ASSERT_EQ(records->size(), 5);
  EXPECT_EQ((*records)[1][119], 29);
  EXPECT_EQ((*records)[4][0], 60);
}

TEST_F(SaClientTest, AnEmptyTableHasNoStride) {
  AnswerWithTable(0, 0);
  EXPECT_TRUE(Ask({.attribute = 0x99, .record_size = 64})->empty());
}

TEST_F(SaClientTest, NeverPassesOffPartOfATableAsTheWhole) {
  AnswerWithTable(8, 64 + 30);
  EXPECT_TRUE(Is(Ask({.attribute = 0x99, .record_size = 64}).status(), kBadReply));
  AnswerWithTable(0, 64);
  EXPECT_TRUE(Is(Ask({.attribute = 0x99, .record_size = 64}).status(), kBadReply));
  AnswerWithStatus(0);  // One plain MAD.
  EXPECT_TRUE(Is(Ask({.attribute = 0x99, .record_size = 64}).status(), kBadReply));
}

TEST_F(SaClientTest, PutsAStatusInWordsAndTakesNoRecordsAsEmpty) {
  AnswerWithStatus(0x0600);
  const absl::Status refusal = Ask({.attribute = 0x99}).status();
  EXPECT_THAT(std::string(refusal.message()), HasSubstr("needs more fields"));
  EXPECT_EQ(MadStatusOf(refusal), 0x0600);
  AnswerWithStatus(0x0300);
  EXPECT_TRUE(Ask({.method = Method::kGet, .attribute = 0x99})->empty());
}

TEST_F(SaClientTest, TellsTheKindsOfSilenceApart) {
  const SaQuery nodes{.attribute = node_record::kAttribute};
  EXPECT_TRUE(Is(Ask({.method = Method::kGet, .attribute = 0x99}).status(), kQueryIgnored));

  sa.SetKey(SmKey{0xbad});
  RunFor(10s);
  EXPECT_TRUE(Is(Ask(nodes).status(), kSmKeyRejected));
  EXPECT_THAT(std::string(sa.health().message()), testing::Not(HasSubstr("bad")));
  sa.SetKey(SmKey{sa_key});
  EXPECT_TRUE(Ask(nodes).ok());

  sa_answers = false;
  EXPECT_TRUE(Is(Ask({.method = Method::kGet, .attribute = 0x99}).status(), kSaNotAnswering));
  EXPECT_TRUE(Is(Ask(nodes).status(), kSaNotAnswering));

  LocalPort unconfigured = port.get();
  unconfigured.sm_lid = Lid{};
  port.Set(unconfigured);
  EXPECT_TRUE(Is(Ask(nodes).status(), kNoSm));
}

TEST_F(SaClientTest, TheKernelOfAStoppedSmIsNoSa) {
  AnswerWithStatus(kStatusUnsupported);
  EXPECT_TRUE(Is(Ask({.method = Method::kGet, .attribute = 0x99}).status(), kSaStatus));
  RunFor(5s);
  EXPECT_TRUE(sa.health().ok());

  tables.clear();
  const SaQuery path{.method = Method::kGet, .attribute = path_record::kAttribute};
  EXPECT_TRUE(Is(Ask(path).status(), kSaNotAnswering));
  RunFor(1ms);
  EXPECT_TRUE(Is(sa.health(), kSaNotAnswering));
}

TEST_F(SaClientTest, FollowsTheSmsAddressThePartitionTableAndTheNeedForAGrh) {
  LocalPort moved = port.get();
  moved.sm_lid = Lid{7};
  moved.sm_sl = 3;
  moved.pkeys = {0x8001, 0x7fff, 0xffff};
  moved.needs_grh = true;
  port.Set(moved);
  ASSERT_TRUE(Ask({.attribute = node_record::kAttribute}).ok());
  const Address& to = wire.sent.back().to;
  EXPECT_EQ(to.lid, Lid{7});
  EXPECT_EQ(to.sl, 3);
  EXPECT_EQ(to.pkey_index, 2);
  EXPECT_EQ(ToString(to.grh.value().gid), "fe80::200:0:0:2");
}

class SaReturnTest : public SaClientTest {
 protected:
  // More tables than the window holds are asked of a silent SA, which then returns at `lid`.
  // Gives the time from then until all are answered.
  Duration AnswerTimeAfter(Duration silence, Lid lid) {
    sa_answers = false;
    size_t answered = 0;
    std::vector<Ticket> tickets(12);
    for (Ticket& ticket : tickets) {
      ticket = sa.Send({.attribute = node_record::kAttribute}, {},
                       [&](const auto& records) { answered += records.ok() ? 1 : 0; });
    }
    RunFor(silence);
    sa_answers = true;
    wire.on_request = [lid, serve = std::move(wire.on_request)](const auto& packet) mutable {
      if (packet.to.lid == lid) serve(packet);
    };
    LocalPort moved = port.get();
    moved.sm_lid = lid;
    port.Set(moved);
    const Instant back = timeline.now();
    RunUntil([&] { return answered == tickets.size(); });
    return timeline.now() - back;
  }
};

TEST_F(SaReturnTest, QueriesUnderWayFollowTheSmToAnotherHost) {
  EXPECT_LT(AnswerTimeAfter(100ms, Lid{7}), 1s);
}

TEST_F(SaReturnTest, QueriesStopBackingOffOnceTheSaIsBack) {
  EXPECT_LT(AnswerTimeAfter(8s, port.get().sm_lid), 3s);
}

TEST_F(SaClientTest, ATableThatTheOldSmLeftUnfinishedIsAskedOfTheNew) {
  AnswerWithTable(/*stride_words=*/25, 1000 * 200);
  size_t records = 0;
  const Ticket ticket = sa.Send({.attribute = 0x99}, {}, [&](auto r) { records = r->size(); });
  const uint64_t before = scheduler.counters().mads_received;
  RunUntil([&] { return scheduler.counters().mads_received > before + 10; });
  sa.OnNewSm();
  EXPECT_EQ(Asked(0x99), 2);
  RunFor(1s);
  EXPECT_EQ(records, 1000);
}

TEST_F(SaClientTest, AProbeShowsLossAndDelayThatRetriesHide) {
  tables[path_record::kAttribute] = [](const Mad&) { return std::vector<Record>(); };
  SaQuality quality = Probe();
  EXPECT_EQ(quality.lost + quality.busy, 0);
  EXPECT_TRUE(quality.table.ok());
  sa_delay = 300ms;
  EXPECT_GE(Probe().median_round_trip, 300ms);
  sa_delay = {};
  wire.loss = 0.01;
  EXPECT_EQ(Probe().lost, 1);
}

}  // namespace
}  // namespace ibfab
