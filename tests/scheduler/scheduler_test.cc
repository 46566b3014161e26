#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>

#include "tests/support/rig.h"

namespace ibfab {
namespace {

using Packet = FakeWire::Packet;
using testing::ElementsAre;

constexpr MgmtClass kVendor{0x0a};

Request Get(int lid, MgmtClass mgmt_class = kVendor, uint32_t modifier = 0) {
  return {.to = {.lid = Lid(lid)},
          .mad = Mad::Request(mgmt_class, 1, Method::kGet, 0x50, modifier)};
}

Request Table() {
  return {.to = {.lid = Lid{1}},
          .mad = Mad::Request(MgmtClass::kSa, 2, Method::kGetTable, 0x35),
          .retry = Retry::kPatient};
}

class SchedulerTest : public testing::Test, public SchedulerRig {
 protected:
  struct Job {
    Ticket ticket;
    std::optional<Outcome> outcome;
    Instant ended;
  };

  explicit SchedulerTest(const SchedulerLimits& limits = {}) : SchedulerRig(1, limits) {
    wire.on_request = [this](const Packet& packet) {
      if (!rmpp::IsActive(packet.mad)) wire.Answer(packet, packet.mad, lateness);
    };
  }

  Job& Submit(Request request) {
    Job& job = jobs.emplace_back();
    job.ticket = scheduler.Submit(std::move(request), [this, &job](Outcome& outcome) {
      EXPECT_FALSE(job.outcome);
      job.outcome = outcome;
      job.ended = timeline.now();
    });
    return job;
  }

  Outcome Finish(Job& job) {
    EXPECT_TRUE(RunUntil([&] { return job.outcome.has_value(); }));
    return job.outcome.value_or(Outcome{absl::UnknownError("it never ended")});
  }

  Outcome Ask(Request request) { return Finish(Submit(std::move(request))); }

  void AnswerWith(const std::function<void(Packet&)>& change) {
    wire.on_request = [this, change](Packet packet) {
      if (rmpp::IsActive(packet.mad)) return;
      change(packet);
      wire.Answer(packet, packet.mad);
    };
  }

  Duration lateness{};
  std::deque<Job> jobs;
};

TEST_F(SchedulerTest, MatchesAReplyOnTheLowerHalfOfItsTid) {
  AnswerWith([](Packet& packet) { packet.mad.Set(BytesAt(8, 4), 0xa6e27); });
  EXPECT_TRUE(Ask(Get(5)).status.ok());
  EXPECT_GT(wire.sent[0].timeout, 0s);
}

TEST_F(SchedulerTest, ALostPacketCostsMillisecondsAndItsRetryHasANewTid) {
  for (int i = 0; i < 10; ++i) Ask(Get(5));
  wire.loss = 1;
  const Instant start = timeline.now();
  Job& job = Submit(Get(5));
  wire.loss = 0;
  EXPECT_EQ(Finish(job).attempts, 2);
  EXPECT_LT(job.ended - start, 10ms);
  EXPECT_NE(wire.sent[10].mad.tid(), wire.sent[11].mad.tid());
}

TEST_F(SchedulerTest, GivesUpOnASilentDeviceWhetherOrNotTheKernelSaysSo) {
  wire.loss = 1;
  for (const bool told : {true, false}) {
    wire.reports_timeouts = told;
    const Instant start = timeline.now();
    EXPECT_TRUE(Is(Ask(Get(5)).status, kNoAnswer));
    EXPECT_LT(timeline.now() - start, 3s);
    EXPECT_EQ(scheduler.counters().in_flight, 0);
  }
}

TEST_F(SchedulerTest, WhatMustNotBeRepeatedLeavesOnceAndWaitsASecond) {
  Request write = Get(5);
  write.retry = Retry::kNever;
  lateness = 900ms;
  EXPECT_TRUE(Ask(write).status.ok());
  wire.loss = 1;
  EXPECT_TRUE(Is(Ask(write).status, kNoAnswer));
  wire.loss = 0;
  AnswerWith([](Packet& packet) { packet.mad.Set(Mad::kStatus, kStatusBusy); });
  EXPECT_EQ(Ask(write).reply.status(), kStatusBusy);
  EXPECT_EQ(wire.sent.size(), 3);
}

TEST_F(SchedulerTest, AnSaThatTurnsSlowCompletesEveryCallAndIsNotFlooded) {
  for (int i = 0; i < 20; ++i) Ask(Get(1, MgmtClass::kSa));
  lateness = 500ms;
  for (int i = 0; i < 200; ++i) Submit(Get(1, MgmtClass::kSa));
  for (Job& job : jobs) EXPECT_TRUE(Finish(job).status.ok());
  EXPECT_LT(wire.sent.size(), 220 + 6 * 12);
  EXPECT_LE(wire.most_kernel_waits, 16);
}

TEST_F(SchedulerTest, BacksOffFromABusyPeer) {
  AnswerWith([this](Packet& packet) {
    packet.mad.Set(Mad::kStatus, wire.sent.size() < 5 ? kStatusBusy : 0);
  });
  EXPECT_EQ(Ask(Get(5)).reply.status(), 0);
  ASSERT_EQ(wire.sent.size(), 5);
  EXPECT_GT(wire.sent[4].when - wire.sent[3].when, 4 * (wire.sent[1].when - wire.sent[0].when));
}

TEST_F(SchedulerTest, FollowsARedirectUnlessItNeedsAnotherQkey) {
  uint32_t qkey = kGsiQkey;
  AnswerWith([&](Packet& packet) {
    if (packet.to.lid == Lid{9}) return;
    packet.mad.Set(Mad::kStatus, kStatusRedirect);
    packet.mad.Set(BytesAt(56 + 28, 2), 9);
    packet.mad.Set(BytesAt(56 + 33, 3), 77);
    packet.mad.Set(BytesAt(56 + 36, 4), qkey);
  });
  EXPECT_EQ(Ask(Get(1, MgmtClass::kSa)).reply.status(), 0);
  EXPECT_EQ(wire.sent.back().to.qpn, 77);
  qkey = 1;
  EXPECT_TRUE(Is(Ask(Get(1, MgmtClass::kSa)).status, kBadReply));
}

TEST_F(SchedulerTest, RefusesAReplyFromTheWrongLidOrForTheWrongAttribute) {
  AnswerWith([](Packet& packet) { packet.to.lid = Lid{6}; });
  EXPECT_TRUE(Is(Ask(Get(5)).status, kBadReply));
  AnswerWith([](Packet& packet) { packet.mad.Set(Mad::kAttribute, 0x51); });
  EXPECT_TRUE(Is(Ask(Get(5)).status, kBadReply));
}

TEST_F(SchedulerTest, ADeadlineEndsQueuedAndSentRequestsAndCanBeExtended) {
  wire.loss = 1;
  Request request = Get(5);
  request.retry = Retry::kPatient;
  request.terms.deadline = timeline.now() + 100ms;
  for (int i = 0; i < 6; ++i) Submit(request);
  jobs[0].ticket.ExtendDeadline(timeline.now() + 5s);
  wire.loss = 0;
  EXPECT_EQ(Finish(jobs[1]).attempts, 1);
  EXPECT_EQ(Finish(jobs[5]).attempts, 0);
  EXPECT_TRUE(Is(jobs[5].outcome->status, kDeadlinePassed));
  EXPECT_EQ(jobs[5].ended, request.terms.deadline);
  EXPECT_TRUE(Finish(jobs[0]).status.ok());
}

TEST_F(SchedulerTest, ACancelledRequestHoldsItsSlotUntilTheKernelLetsGo) {
  wire.loss = 1;
  for (int i = 0; i < 100; ++i) Submit(Get(1, MgmtClass::kSa)).ticket = {};
  RunFor(10s);
  EXPECT_EQ(wire.sent.size(), scheduler.limits().sa_requests);
  EXPECT_EQ(scheduler.counters().in_flight + scheduler.counters().queued, 0);
}

TEST_F(SchedulerTest, ClientsTakeTurnsAndSmallCallsOvertake) {
  const auto submit = [this](int client, Priority priority) -> Job& {
    Request request = Get(1, MgmtClass::kSa);
    request.terms = {ClientId(client), priority};
    return Submit(request);
  };
  for (int i = 0; i < 1000; ++i) submit(1, Priority::kBulk);
  for (int i = 0; i < 50; ++i) submit(2, Priority::kBulk);
  Job& second_clients_last = jobs.back();
  Job& background = submit(0, Priority::kBackground);
  Finish(submit(3, Priority::kInteractive));
  EXPECT_LT(wire.sent.size(), 40);
  Finish(second_clients_last);
  EXPECT_LT(wire.sent.size(), 140);
  EXPECT_TRUE(background.outcome);
}

TEST_F(SchedulerTest, ASilentDeviceHoldsUpNoOther) {
  AnswerWith([](Packet&) {});
  const auto answer = wire.on_request;
  wire.on_request = [&](const Packet& packet) {
    if (packet.to.lid != Lid{5}) answer(packet);
  };
  for (int i = 0; i < 500; ++i) Submit(Get(5));
  const Instant start = timeline.now();
  Ask(Get(6));
  EXPECT_LT(timeline.now() - start, 1ms);
}

TEST_F(SchedulerTest, AcksGoWithoutATimeoutAndAreRepeatedAfterTheEnd) {
  Mad headers;
  wire.on_request = [&](const Packet& packet) {
    if (rmpp::IsActive(packet.mad)) return;
    wire.AnswerWithTransfer(packet, headers = packet.mad, {1, 2, 3});
  };
  EXPECT_THAT(*Ask(Table()).payload, ElementsAre(1, 2, 3));
  RunFor(2s);
  ASSERT_EQ(wire.sent.size(), 2);
  wire.AnswerWithTransfer(wire.sent[0], headers, {1, 2, 3});
  RunFor(1s);
  ASSERT_EQ(wire.sent.size(), 3);
  for (const Packet& ack : {wire.sent[1], wire.sent[2]}) {
    EXPECT_EQ(rmpp::TypeOf(ack.mad), rmpp::Type::kAck);
    EXPECT_EQ(ack.mad.method(), Method::kGetTable);
    EXPECT_EQ(ack.mad.tid(), headers.tid());
    EXPECT_EQ(ack.timeout, 0s);
  }
}

TEST_F(SchedulerTest, TakesATableThatIsLateAndStopsOneThatNobodyWants) {
  wire.on_request = [&](const Packet& packet) {
    if (rmpp::IsActive(packet.mad)) return;
    wire.AnswerWithTransfer(packet, packet.mad, std::vector<uint8_t>(5000), 2500ms);
  };
  const Instant start = timeline.now();
  EXPECT_EQ(Ask(Table()).payload->size(), 5000);
  EXPECT_LT(timeline.now() - start, 2600ms);
  RunFor(2s);
  EXPECT_EQ(rmpp::TypeOf(wire.sent.back().mad), rmpp::Type::kStop);
  EXPECT_EQ(wire.open_transfers(), 0);
}

TEST_F(SchedulerTest, UnsolicitedMadsReachTheirClaim) {
  int heard = 0;
  const auto claim = scheduler.Claim(MgmtClass::kSa, 2, Method::kReport,
                                     [&](const Address&, const Mad&) { ++heard; });
  wire.Deliver({}, Mad::Request(MgmtClass::kSa, 2, Method::kReport, 2));
  wire.Deliver({}, Mad::Request(MgmtClass::kSa, 2, Method::kSet, 2));
  RunFor(1s);
  EXPECT_EQ(heard, 1);
}

TEST_F(SchedulerTest, LosingThePortFailsEverything) {
  for (int i = 0; i < 10; ++i) Submit(Get(5));
  scheduler.Attach(nullptr);
  Submit(Get(5));
  for (Job& job : jobs) EXPECT_TRUE(Is(Finish(job).status, kPortDown));
}

class SmallQueueTest : public SchedulerTest {
 protected:
  SmallQueueTest() : SchedulerTest({.queued = 10}) {}
};

TEST_F(SmallQueueTest, RefusesAtOnceWhenFull) {
  for (int i = 0; i < 10; ++i) Submit(Get(5));
  const Instant start = timeline.now();
  EXPECT_TRUE(absl::IsResourceExhausted(Ask(Get(5)).status));
  EXPECT_EQ(timeline.now(), start);
  EXPECT_TRUE(Finish(jobs[9]).status.ok());
}

TEST(LimitsTest, RefusesWindowsThatCouldOverrunThePortOrStallInTheKernel) {
  EXPECT_TRUE(SchedulerLimits().Validate().ok());
  EXPECT_FALSE(SchedulerLimits{.gmps = 400}.Validate().ok());
  EXPECT_FALSE(SchedulerLimits{.sa_requests = 13}.Validate().ok());
}

}  // namespace
}  // namespace ibfab
