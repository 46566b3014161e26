#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "absl/strings/str_cat.h"
#include "daemon/events/layouts.h"
#include "daemon/sa/layouts.h"
#include "tests/events/event_rig.h"

namespace ibfab {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

constexpr EventRig::Link kUplink{9, 21, 10, 1};

TEST(MonitorTest, LeavesAQuietFabricAlone) {
  EventRig rig;
  for (int i = 0; i < 30; ++i) {
    rig.activity += 3;  // A light sweep.
    rig.RunFor(10s);
  }
  EXPECT_THAT(rig.NewEvents(), IsEmpty());
  EXPECT_EQ(rig.disturbs + rig.settles, 0);
  EXPECT_EQ(rig.subscribe_requests, 1);
  EXPECT_LE(rig.Asked(link_record::kAttribute), 11);
}

TEST(MonitorTest, DisturbsAndCorrectsTheDirectoryBeforeTellingOfAPortThatLeft) {
  EventRig rig;
  bool told = false;
  const Connection watcher = rig.monitor->log().appended.Connect([&] {
    told = true;
    EXPECT_FALSE(rig.routing.settled());
    EXPECT_EQ(rig.directory.Snapshot()->ByLid(Lid{5}), nullptr);
  });
  rig.Unplug(5);
  rig.Deliver(rig.Report(Trap::kPortDown, 5));

  EXPECT_TRUE(told);
  EXPECT_THAT(rig.NewEvents(), ElementsAre("port_down node5", "link_down node5:1 switch1:5 1"));
  EXPECT_EQ(rig.Last().source, EventSource::kReport);
}

TEST(MonitorTest, TellsOnceOfAPortThatReturns) {
  EventRig rig;
  rig.Unplug(5);
  rig.Deliver(rig.Report(Trap::kPortDown, 5));
  rig.NewEvents();
  rig.Plug(5);
  rig.Deliver(rig.Report(Trap::kPortUp, 5));
  EXPECT_THAT(rig.NewEvents(), ElementsAre("port_up node5", "link_up node5:1 switch1:5 1"));
  rig.RunFor(2min);
  EXPECT_THAT(rig.NewEvents(), IsEmpty());
  EXPECT_EQ(rig.disturbs, 1);
  EXPECT_EQ(rig.settles, 1);
}

TEST(MonitorTest, TellsOfAPortThatWasGoneAgainBeforeItCouldBeLookedUp) {
  EventRig rig;
  rig.Deliver(rig.Report(Trap::kPortUp, 77));
  rig.Deliver(rig.Report(Trap::kPortDown, 77));
  EXPECT_THAT(rig.NewEvents(), ElementsAre("port_up ", "port_down "));
  EXPECT_EQ(rig.Last().port->gid, Rig::GidOf(Lid{77}));
}

TEST(MonitorTest, UndoesAReportThatCameTooLate) {
  EventRig rig;
  rig.Deliver(rig.Report(Trap::kPortDown, 5));  // The port is back already.
  rig.RunFor(2s);
  EXPECT_THAT(rig.NewEvents(), Contains("port_up node5"));
  EXPECT_NE(rig.directory.Snapshot()->ByLid(Lid{5}), nullptr);
}

TEST(MonitorTest, NamesBothEndsOfAFlappingLinkAndCounts) {
  EventRig rig;
  for (int flap = 1; flap <= 20; ++flap) {
    for (const bool up : {false, true}) {
      rig.Deliver(rig.Report(Trap::kLinkState, 9));
      up ? void(rig.links.insert(kUplink)) : void(rig.links.erase(kUplink));
      rig.Sweep(60ms);
      EXPECT_THAT(rig.NewEvents(),
                  ElementsAre("link_trap switch1", absl::StrCat(up ? "link_up" : "link_down",
                                                                " switch1:21 switch2:1 ", flap)));
    }
  }
  rig.RunFor(61min);
  rig.links.erase(kUplink);
  rig.RunFor(31s);
  EXPECT_THAT(rig.NewEvents(), ElementsAre("link_down switch1:21 switch2:1 1"));
}

TEST(MonitorTest, TellsOfACableThatWasMoved) {
  EventRig rig;
  rig.links.erase(kUplink);
  rig.links.insert({9, 21, 10, 7});
  rig.RunFor(31s);
  EXPECT_THAT(rig.NewEvents(),
              ElementsAre("link_down switch1:21 switch2:1 1", "link_up switch1:21 switch2:7 0"));
}

TEST(MonitorTest, FindsUnreportedChangesSoonAfterTheSweep) {
  EventRig rig;
  rig.Unplug(5);
  rig.Node(6).description = "node6 renamed";
  rig.groups.insert({0xff12401bffff0000, Guid{1}});
  rig.Sweep();
  rig.RunFor(3s);
  EXPECT_THAT(rig.NewEvents(), ElementsAre("port_down node5", "link_down node5:1 switch1:5 1",
                                           "description_changed node6", "group_created"));
  EXPECT_EQ(rig.Last().source, EventSource::kQuery);
  EXPECT_EQ(rig.disturbs, 1);
  EXPECT_EQ(rig.settles, 1);
}

TEST(MonitorTest, FindsChangesOnATimerWhenTheActivityCountSaysNothing) {
  EventRig rig;
  rig.monitor->Configure({.reconcile_interval = 5s});
  rig.links.erase(kUplink);
  rig.RunFor(7s);
  EXPECT_THAT(rig.NewEvents(), ElementsAre("link_down switch1:21 switch2:1 1"));
  EXPECT_EQ(rig.settles, 1);
}

TEST(MonitorTest, SwappedLidsMoveNoCable) {
  EventRig rig;
  std::swap(rig.Node(5).lid, rig.Node(6).lid);
  rig.activity = 200;
  rig.RunFor(5s);
  EXPECT_THAT(rig.NewEvents(),
              UnorderedElementsAre("sm_changed node1", "lid_changed node5", "lid_changed node6"));
}

TEST(MonitorTest, FetchesANewDescriptionWithoutDisturbingRouting) {
  EventRig rig;
  Mad report = rig.Report(Trap::kLocalChange, 5);
  report.bytes[kSaDataOffset + 15] = 1;
  report.bytes[kSaDataOffset + 21] = 1;
  rig.Deliver(report);
  rig.Node(5).description = "gpu5\x1b[2J";
  rig.RunFor(1s);
  EXPECT_THAT(rig.NewEvents(), ElementsAre("description_changed gpu5\\x1b[2J"));
  EXPECT_EQ(rig.disturbs, 0);
}

TEST(MonitorTest, PassesOnOtherTrapsWithoutTheirKeys) {
  EventRig rig;
  rig.Deliver(rig.Report(Trap::kLocalChange, 4));
  rig.Deliver(rig.Report(Trap::kGroupCreated, 1));
  rig.Deliver(rig.Report(Trap::kGroupDeleted, 1));
  rig.Deliver(rig.Report(Trap{256}, 5));
  EXPECT_THAT(rig.NewEvents(),
              ElementsAre("capabilities node4", "group_created", "group_deleted", "trap node5"));
  EXPECT_EQ(rig.Last().detail, "M_Key violation");
  EXPECT_EQ(rig.disturbs, 0);
}

TEST(MonitorTest, FollowsTheLocalPortDownAndUp) {
  EventRig rig;
  const LocalPort up = rig.port.get();
  LocalPort down = up;
  down.state = PortState::kDown;
  rig.scheduler.Attach(nullptr);
  rig.port.Set(down);
  rig.RunFor(1min);
  EXPECT_FALSE(rig.routing.settled());

  rig.subscribed = false;
  rig.scheduler.Attach(&rig.wire);
  rig.port.Set(up);
  rig.RunFor(3s);
  EXPECT_TRUE(rig.routing.settled());
  rig.Deliver(rig.Report(Trap{145}, 5));
  EXPECT_THAT(rig.NewEvents(), UnorderedElementsAre("sa_down", "local_down node2", "local_up node2",
                                                    "sa_up", "trap node5"));
}

TEST(MonitorTest, SnapshotHoldsThePortsAndTheLinksThatAreDown) {
  EventRig rig;
  rig.Unplug(5);
  rig.RunFor(31s);
  const auto snapshot = rig.monitor->Snapshot();
  std::map<EventType, int> counts;
  for (size_t i = 0; i < snapshot->size(); ++i) ++counts[(*snapshot)[i].type];
  EXPECT_EQ(counts, (std::map<EventType, int>{{EventType::kSaUp, 1},
                                              {EventType::kSmChanged, 1},
                                              {EventType::kPortUp, 9},
                                              {EventType::kLinkDown, 1}}));
  EXPECT_EQ(rig.monitor->Snapshot(), snapshot);
}

TEST(MonitorTest, EventsAddUpToTheFabricWhateverIsLostOrRepeated) {
  for (uint32_t seed = 1; seed <= 30; ++seed) {
    SCOPED_TRACE(seed);
    EventRig rig(seed);
    rig.wire.loss = rig.wire.repeat = 0.05;
    rig.wire.jitter = 3ms;
    std::mt19937 random(seed);
    std::set<int> unplugged;
    for (int step = 0; step < 60; ++step) {
      const int adapter = 3 + static_cast<int>(random() % 6);
      const bool up = unplugged.erase(adapter) != 0;
      if (!up) unplugged.insert(adapter);
      rig.Deliver(rig.Report(Trap::kLinkState, 9));
      up ? rig.Plug(adapter) : rig.Unplug(adapter);
      rig.Sweep(10ms);
      if (random() % 3 != 0) rig.Deliver(rig.Report(up ? Trap::kPortUp : Trap::kPortDown, adapter));
      rig.RunFor(random() % 400 * 1ms);
    }
    rig.wire.loss = 0;
    rig.RunFor(60s);

    std::set<Gid> ports_down, links_down, expected;
    for (const int adapter : unplugged) expected.insert(Rig::GidOf(Lid(adapter)));
    for (uint64_t revision = 0; revision < rig.monitor->log().last(); ++revision) {
      const Event& event = rig.monitor->log().After(revision);
      if (event.type == EventType::kPortDown) {
        ASSERT_TRUE(ports_down.insert(event.port->gid).second);
      }
      if (event.type == EventType::kLinkDown) {
        ASSERT_TRUE(links_down.insert(event.port->gid).second);
      }
      if (event.type == EventType::kPortUp) {
        ASSERT_EQ(ports_down.erase(event.port->gid), 1);
      }
      if (event.type == EventType::kLinkUp) {
        ASSERT_EQ(links_down.erase(event.port->gid), 1);
      }
      ASSERT_NE(event.type, EventType::kSmChanged);
    }
    EXPECT_EQ(ports_down, expected);
    EXPECT_EQ(links_down, expected);
    EXPECT_TRUE(rig.routing.settled());
  }
}

TEST(SettlingTest, WaitsOutAPauseForALostSmp) {
  EventRig rig;
  rig.Deliver(rig.Report(Trap::kLinkState, 9));
  EXPECT_FALSE(rig.routing.settled());
  rig.Sweep(200ms);
  rig.RunFor(800ms);
  rig.Sweep(200ms);
  EXPECT_EQ(rig.settles, 0);
  rig.RunFor(1s);
  EXPECT_EQ(rig.settles, 1);
  rig.RunFor(1min);
  EXPECT_EQ(rig.disturbs + rig.settles, 2);
}

TEST(SettlingTest, WaitsWhileTheSaIsLockedForRouting) {
  EventRig rig;
  rig.Deliver(rig.Report(Trap::kLinkState, 9));
  rig.Sweep();
  rig.sa_answers = false;
  rig.RunFor(20s);
  EXPECT_EQ(rig.settles, 0);
  rig.sa_answers = true;
  rig.Sweep();
  rig.RunFor(4s);
  EXPECT_EQ(rig.settles, 1);
}

TEST(SettlingTest, SettlesAtTheLimitAndAgainWhenALongSweepEnds) {
  EventRig rig;
  rig.Deliver(rig.Report(Trap::kLinkState, 9));
  rig.Sweep(SmWatch::kSettleLimit + 100ms);
  EXPECT_EQ(rig.settles, 1);
  rig.Sweep(10s);
  EXPECT_EQ(rig.settles, 1);
  rig.RunFor(3s);
  EXPECT_EQ(rig.settles, 2);
}

TEST(SettlingTest, DisturbsAgainWhenTheSweepForATrapComesLate) {
  EventRig rig;
  rig.Deliver(rig.Report(Trap::kLinkState, 9));
  rig.RunFor(8s);
  EXPECT_EQ(rig.settles, 1);
  rig.Sweep();
  rig.RunFor(3s);
  EXPECT_EQ(rig.settles, 2);
}

TEST(SettlingTest, ASweepThatChangesNothingKeepsTheCache) {
  EventRig rig;
  const int loads = rig.Asked(node_record::kAttribute);
  rig.Sweep();
  rig.RunFor(5s);
  EXPECT_EQ(rig.Asked(node_record::kAttribute), loads + 1);
  EXPECT_EQ(rig.disturbs + rig.settles, 0);
}

TEST(SettlingTest, IsBoundedOnAnSaWithoutSmInfoRecords) {
  EventRig rig;
  rig.tables[sm_info_record::kAttribute] = [](const Mad&) { return std::vector<Rig::Record>(); };
  rig.Deliver(rig.Report(Trap::kLinkState, 9));
  rig.RunFor(SmWatch::kSettleLimit + 2s);
  EXPECT_TRUE(rig.routing.settled());
}

TEST(SubscriptionTest, AcknowledgesEveryReportAndDropsRepeats) {
  EventRig rig;
  const Mad report = rig.Report(Trap{145}, 5);
  rig.Deliver(report);
  rig.Deliver(report);
  rig.Deliver(rig.Report(Trap{145}, 5));
  EXPECT_THAT(rig.NewEvents(), ElementsAre("trap node5", "trap node5"));
  ASSERT_EQ(rig.acknowledgements.size(), 3);
  EXPECT_EQ(rig.acknowledgements[1].Get(Mad::kWholeTid), report.Get(Mad::kWholeTid));
}

TEST(SubscriptionTest, IgnoresAReportThatIsNotFromTheSm) {
  EventRig rig;
  rig.wire.Deliver({.lid = Lid{7}}, rig.Report(Trap::kPortDown, 5));
  rig.RunFor(1s);
  EXPECT_THAT(rig.NewEvents(), IsEmpty());
  EXPECT_EQ(rig.monitor->subscription().counters().ignored, 1);
}

TEST(SubscriptionTest, NoticesARestartByEitherSignAndTellsOnce) {
  for (const uint32_t activity : {200, 5000, 9000}) {
    for (const bool other_subscriber : {false, true}) {
      EventRig rig;
      rig.other_subscriber = other_subscriber;
      rig.RunFor(2500ms);
      rig.subscribed = false;
      rig.activity = activity;
      rig.RunFor(3s);
      EXPECT_THAT(rig.NewEvents(), ElementsAre("sm_changed node1"));
      EXPECT_TRUE(rig.subscribed);
      EXPECT_EQ(rig.settles, 1);
    }
  }
}

TEST(SubscriptionTest, FollowsTheSmToAnotherPort) {
  EventRig rig;
  LocalPort local = rig.port.get();
  local.sm_lid = Lid{3};
  rig.sm_lid = 3;
  rig.subscribed = false;
  rig.port.Set(local);
  EXPECT_FALSE(rig.routing.settled());
  rig.RunFor(3s);
  EXPECT_THAT(rig.NewEvents(), ElementsAre("sa_down", "sa_up", "sm_changed node3"));
  EXPECT_EQ(rig.Last().other->lid, Lid{1});
  EXPECT_TRUE(rig.subscribed);
}

TEST(SubscriptionTest, SubscribesAgainWhenTheSmAsks) {
  EventRig rig;
  rig.port.reregister.Emit();
  rig.RunFor(1s);
  EXPECT_EQ(rig.subscribe_requests, 2);
}

TEST(SubscriptionTest, PollsWhileAnotherProcessHasReportsAndThenTakesOver) {
  EventRig rig(1, absl::AlreadyExistsError("taken"));
  EXPECT_TRUE(Is(rig.monitor->subscription().state(), kReportsTaken));
  rig.Unplug(5);
  rig.Sweep();
  rig.RunFor(3s);
  EXPECT_THAT(rig.NewEvents(), Contains("port_down node5"));
  EXPECT_EQ(rig.subscribe_requests, 0);

  rig.wire.claim_result = absl::OkStatus();
  rig.RunFor(2s);
  EXPECT_TRUE(rig.monitor->subscription().state().ok());
}

TEST(SubscriptionTest, DoesNotPesterAnSaThatRefuses) {
  EventRig rig;
  rig.subscribed = false;
  rig.subscribe_status = 0x0700;
  rig.RunFor(65s);
  EXPECT_TRUE(Is(rig.monitor->subscription().state(), kSaStatus));
  EXPECT_LE(rig.subscribe_requests, 5);
}

TEST(SubscriptionTest, UnsubscribesAndWaitsLittleForASilentSa) {
  for (const bool answers : {true, false}) {
    EventRig rig;
    rig.sa_answers = answers;
    bool closed = false;
    rig.monitor->subscription().Close([&] { closed = true; });
    rig.RunFor(Subscription::kCloseLimit);
    EXPECT_TRUE(closed);
    rig.RunFor(1min);
    EXPECT_EQ(rig.subscribed, !answers);
  }
}

TEST(EventLogTest, KeepsTheLatestAndKnowsWhatItForgot) {
  Timeline timeline{Instant(1h)};
  EventLog log(timeline, 3);
  for (int i = 1; i <= 5; ++i) {
    timeline.SetNow(timeline.now() + 1min);
    log.Append({.type = EventType::kTrap});
  }
  EXPECT_FALSE(log.Continues(1));
  EXPECT_FALSE(log.Continues(6));
  ASSERT_TRUE(log.Continues(2));
  EXPECT_EQ(log.After(2).revision, 3);
  EXPECT_EQ(log.Rewind(90s), 3);
  EXPECT_EQ(log.Rewind(1h), 2);
  EXPECT_FALSE(log.StartWithin(90s));
  EXPECT_EQ(log.StartWithin(1h), log.After(2).time);
}

}  // namespace
}  // namespace ibfab
