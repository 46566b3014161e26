#include <gtest/gtest.h>

#include "daemon/paths/watch.h"
#include "tests/paths/path_rig.h"

namespace ibfab {
namespace {

using State = PathBatch::State;

PathQuery InPartition(uint16_t pkey) {
  PathQuery query;
  query.Set(path_record::kPkey, pkey);
  return query;
}

void ExpectAllFound(const PathBatch& batch) {
  for (const PathBatch::Item& item : batch.items) {
    ASSERT_EQ(item.state, State::kFound) << item.error;
    ASSERT_EQ(Rig::GidOf(item.path.dlid), item.destination.gid);
    ASSERT_EQ(Rig::GidOf(item.path.slid), item.source.gid);
  }
}

TEST(PlannerTest, AsksPointByPointForAFewAndForOneTableForMany) {
  PathRig rig;
  ExpectAllFound(rig.Resolve(rig.Batch(2, 1, 3)));
  EXPECT_EQ(std::pair(rig.points(), rig.tables_asked()), std::pair(3, 0));
  ExpectAllFound(rig.Resolve(rig.Batch(2, 1, 60)));
  ExpectAllFound(rig.Resolve(rig.Batch(2, 1, 64)));
  EXPECT_EQ(std::pair(rig.points(), rig.tables_asked()), std::pair(3, 1));
}

TEST(PlannerTest, ATableNeverAnswersAnotherQueryAndAPartitionGetsNoTable) {
  PathRig rig;
  rig.Resolve(rig.Batch(2, 1, 64));
  for (const uint16_t pkey : {0x8001, 0x8002, 0x8001}) {
    EXPECT_EQ(rig.Resolve(rig.Batch(2, 1, 64, InPartition(pkey))).items[9].path.traits.pkey, pkey);
  }
  EXPECT_EQ(std::pair(rig.points(), rig.tables_asked()), std::pair(128, 1));
}

TEST(PlannerTest, CallersShareAQueryThatOutlivesTheFirstOfThem) {
  PathRig rig;
  rig.sa_delay = 300ms;
  PathRig::Lookup& hasty = rig.Start(rig.Batch(2, 1, 64), 100ms);
  PathRig::Lookup& cancelled = rig.Start(rig.Batch(2, 1, 64));
  PathRig::Lookup& patient = rig.Start(rig.Batch(2, 1, 64));
  cancelled.work.reset();
  EXPECT_TRUE(Is(rig.Finish(hasty).items[0].error, kDeadlinePassed));
  ExpectAllFound(rig.Finish(patient));
  EXPECT_EQ(rig.Asked(path_record::kAttribute), 1);
}

TEST(PlannerTest, LeavesATableWithAGapForPointQueriesAtOnce) {
  int quick = 0;
  for (uint32_t seed = 1; seed <= 20; ++seed) {
    PathRig rig(1000, {}, seed);
    rig.RunFor(3s);
    rig.wire.loss = 0.02;
    const Instant start = rig.timeline.now();
    ExpectAllFound(rig.Resolve(rig.Batch(2, 1, 1000)));
    // A table whose request or first segment is lost shows no gap, and gets its full second.
    EXPECT_LT(rig.timeline.now() - start, 1300ms) << seed;
    quick += rig.timeline.now() - start < 300ms ? 1 : 0;
  }
  EXPECT_GE(quick, 17);
}

TEST(PlannerTest, FinishesWithPointQueriesIfTheSaRefusesTables) {
  PathRig rig;
  rig.wire.on_request = [&rig, usual = rig.wire.on_request](FakeWire::Packet packet) {
    if (packet.mad.method() != Method::kGetTable) return usual(packet);
    packet.mad.Set(Mad::kStatus, 0x0100);
    rig.wire.Answer(packet, packet.mad);
  };
  for (int source = 1; source <= 10; ++source)
    ExpectAllFound(rig.Resolve(rig.Batch(source, 1, 64)));
  EXPECT_EQ(rig.tables_asked(), 2);
}

TEST(PlannerTest, KeepsTheSasLoadWithinItsBoundWhateverClientsDo) {
  PathRig rig(64, {.sa_paths_per_second = 1000});
  for (int source = 1; source <= 64; ++source) {
    rig.Start(rig.Batch(source, 1, 64), 30s, ClientId(source));
  }
  rig.RunFor(2s);
  EXPECT_LE(rig.records_served, 2000 + 100 + 64);
  for (PathRig::Lookup& lookup : rig.lookups) ExpectAllFound(rig.Finish(lookup));
}

TEST(ResolverTest, RemembersBrieflyThatThereIsNoPath) {
  PathRig rig;
  rig.unreachable = {Lid{5}};
  EXPECT_TRUE(Is(rig.Resolve(5).error, kNoPath));
  rig.unreachable = {};
  EXPECT_TRUE(Is(rig.Resolve(5).error, kNoPath));
  EXPECT_EQ(rig.points(), 1);
  rig.RunFor(6s);
  EXPECT_EQ(rig.Resolve(5).state, State::kFound);
}

TEST(ResolverTest, WaitsForTheRerouteBeforeAskingAgain) {
  PathRig rig;
  rig.Resolve(5);
  rig.routing.Disturb();
  PathRig::Lookup& lookup = rig.Start(rig.Batch(2, 5, 5));
  rig.RunFor(1s);
  EXPECT_FALSE(lookup.done);
  rig.sl = 3;
  rig.routing.Settle();
  EXPECT_EQ(rig.Finish(lookup).items[0].path.traits.sl, 3);
  EXPECT_EQ(rig.points(), 2);
}

TEST(ResolverTest, AnAnswerThatCrossedAChangeIsNeitherGivenNorKept) {
  PathRig rig;
  rig.sa_delay = 5ms;
  PathRig::Lookup& lookup = rig.Start(rig.Batch(2, 5, 5));
  rig.RunFor(1ms);
  rig.sl = 3;
  rig.routing.Settle();
  EXPECT_EQ(rig.Finish(lookup).items[0].path.traits.sl, 3);
  rig.RunFor(1s);
  EXPECT_EQ(rig.Resolve(5).path.traits.sl, 3);
}

TEST(ResolverTest, ALinkThatFlapsForEverStopsNoLookupAndFillsNoCache) {
  PathRig rig;
  rig.routing.Disturb();
  EXPECT_EQ(rig.Resolve(5).state, State::kFound);
  EXPECT_FALSE(rig.Resolve(5).cached);
}

TEST(ResolverTest, RefreshesWhatIsReadAndLetsTheRestExpire) {
  PathRig rig;
  rig.Resolve(5);
  rig.Resolve(6);
  for (int i = 0; i < 20; ++i) {
    rig.RunFor(10s);
    const PathBatch::Item& item = rig.Resolve(5);
    EXPECT_TRUE(item.cached);
    EXPECT_LT(rig.timeline.now() - item.asked, 60s);
  }
  EXPECT_LE(rig.points(), 2 + 200 / 45);
  EXPECT_FALSE(rig.Resolve(6).cached);
}

TEST(ResolverTest, GivesAStalePathOnlyToThoseWhoAcceptOne) {
  PathRig rig;
  rig.Resolve(5);
  rig.sa_answers = false;
  rig.RunFor(2min);
  EXPECT_TRUE(Is(rig.Resolve(5).error, kSaNotAnswering));
  PathBatch batch = rig.Batch(2, 5, 5);
  batch.allow_stale = true;
  const PathBatch::Item& item = rig.Resolve(batch).items[0];
  EXPECT_EQ(item.state, State::kFound);
  EXPECT_TRUE(item.stale);
}

TEST(ResolverTest, AMissWaitsForTheSaToReturn) {
  PathRig rig;
  rig.sa_answers = false;
  PathRig::Lookup& lookup = rig.Start(rig.Batch(2, 1, 64));
  rig.RunFor(20s);
  rig.sa_answers = true;
  ExpectAllFound(rig.Finish(lookup));
}

TEST(ResolverTest, ALookupThatDoesNotWaitStillFillsTheCache) {
  PathRig rig;
  PathBatch batch = rig.Batch(2, 5, 5);
  rig.resolver.CompleteWithoutWaiting(batch, {});
  EXPECT_TRUE(Is(batch.items[0].error, kPending));
  rig.RunFor(1ms);
  EXPECT_TRUE(rig.Resolve(5).cached);
}

// An answer may be from before its call began only if no change has been announced since.
TEST(ResolverTest, NeverGivesAPathFromBeforeAKnownChange) {
  for (uint32_t seed = 0; seed < 30; ++seed) {
    PathRig rig(40, {}, seed);
    rig.wire.loss = seed % 3 * 0.02;
    rig.wire.jitter = 1ms * (seed % 4);
    std::mt19937 random(seed);
    std::vector<int> sl_at_start;
    for (int step = 0; step < 150; ++step) {
      if (random() % 12 == 0 && rig.sl < 15) {
        ++rig.sl;
        rig.routing.Settle();
      }
      const int first = 1 + random() % 40;
      rig.Start(rig.Batch(1 + random() % 3, first, random() % 2 == 0 ? first : 40));
      sl_at_start.push_back(rig.sl);
      rig.RunFor(1ms * (random() % 5));
    }
    auto least = sl_at_start.begin();
    for (PathRig::Lookup& lookup : rig.lookups) {
      ExpectAllFound(rig.Finish(lookup));
      for (const auto& item : lookup.batch.items) ASSERT_GE(item.path.traits.sl, *least) << seed;
      ++least;
    }
  }
}

class WatchTest : public testing::Test, public PathRig {
 protected:
  // The SL, or the reason, of each change.
  std::vector<std::string> Changes(Duration within = 1s) {
    RunFor(within);
    std::vector<std::string> changes;
    while (watch.has_changes()) {
      const PathBatch::Item& item = watch.TakeChange().item;
      changes.push_back(item.count > 0
                            ? std::to_string(item.path.traits.sl) + (item.stale ? " stale" : "")
                            : ReasonOf(item.error));
    }
    return changes;
  }

  using Words = std::vector<std::string>;
  PathWatch watch{timeline, resolver, {{.destination = LidRange{Lid{5}, Lid{6}}}}, {}, {}, [] {}};
};

TEST_F(WatchTest, TellsOnlyOfChangesIncludingUnreachableAndBack) {
  EXPECT_EQ(Changes(), Words({"0", "0"}));
  EXPECT_EQ(Changes(5min), Words());
  unreachable = {Lid{6}};
  routing.Settle();
  EXPECT_EQ(Changes(), Words({"no_path"}));
  unreachable = {};
  routing.Settle();
  EXPECT_EQ(Changes(), Words({"0"}));
}

TEST_F(WatchTest, FindsAChangeThatNothingAnnouncedWithinTheMaximumAge) {
  Changes();
  sl = 2;
  EXPECT_EQ(Changes(59s), Words({"2", "2"}));
  sa_answers = false;
  EXPECT_EQ(Changes(2min), Words({"2 stale", "2 stale"}));
}

TEST(WatchBudgetTest, RefusesWhatItCouldNotKeepCurrent) {
  PathRig rig(256, {.max_age = 2s});
  const PathWatch watch(rig.timeline, rig.resolver, {{NodeType::kAdapter, NodeType::kAdapter}}, {},
                        {}, [] {});
  rig.RunFor(1s);
  EXPECT_TRUE(absl::IsResourceExhausted(watch.status()));
  EXPECT_EQ(rig.records_served, 0);
}

}  // namespace
}  // namespace ibfab
