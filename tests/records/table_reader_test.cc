#include "daemon/records/table_reader.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "daemon/directory/node_wait.h"
#include "daemon/sa/layouts.h"
#include "tests/support/rig.h"

namespace ibfab {
namespace {

using path_record::kDgid;
using path_record::kSgid;
using Pairs = std::multiset<std::pair<Gid, Gid>>;

// An SA with a path between any two of `ends`.
struct PathRig : Rig {
  explicit PathRig(int ports, uint32_t seed = 1) : Rig(2, 0, seed) {
    for (int i = 1; i <= ports; ++i) ends.push_back(GidOf(Lid(i)));
    tables[path_record::kAttribute] = [this](const Mad& query) {
      EXPECT_TRUE(Asks(query, kSgid));
      if (timeline.now() < std::exchange(busy_until, timeline.now() + sa_delay)) ++overlaps;
      std::vector<Record> paths(ends.size(), Record(path_record::kSize));
      for (size_t i = 0; i < ends.size(); ++i) {
        SetGid(kSgid, paths[i], GetGid(kSgid, RecordOf(query)));
        SetGid(kDgid, paths[i], ends[i]);
      }
      return paths;
    };
  }

  std::unique_ptr<TableReader> ReadAll() {
    return std::make_unique<TableReader>(
        timeline, sa, *budget,
        TablePlan{
            .query = {.attribute = path_record::kAttribute, .record_size = path_record::kSize},
            .outer = {{.field = kSgid, .gid = ends[0]}},
            .survey_from = ends[1]},
        [] { return Terms{}; }, [] {});
  }

  Pairs Drain(TableReader& reader) {
    Pairs pairs;
    EXPECT_TRUE(RunUntil(
        [&] {
          for (Bytes path; !(path = reader.Next()).empty();) {
            pairs.emplace(GetGid(kSgid, path), GetGid(kDgid, path));
          }
          return reader.finished();
        },
        10min));
    return pairs;
  }

  Pairs Expected() const {
    Pairs pairs;
    for (const Gid& from : ends) {
      for (const Gid& to : ends) pairs.emplace(from, to);
    }
    return pairs;
  }

  std::vector<Gid> ends;
  std::optional<TableBudget> budget{std::in_place};
  Instant busy_until;
  int overlaps = 0;
};

TEST(TableReaderTest, AsksOnceForEachSourceThatTheSaKnows) {
  PathRig rig(20);
  const auto reader = rig.ReadAll();
  EXPECT_EQ(rig.Drain(*reader), rig.Expected());
  EXPECT_TRUE(reader->status().ok());
  EXPECT_EQ(rig.Asked(path_record::kAttribute), 21);
  EXPECT_EQ(rig.budget->held_bytes(), 0U);
}

TEST(TableReaderTest, GivesEachRecordOnceDespiteLossAndRepeats) {
  for (uint32_t seed = 1; seed <= 10; ++seed) {
    PathRig rig(30, seed);
    rig.wire.loss = rig.wire.repeat = 0.03;
    const auto reader = rig.ReadAll();
    EXPECT_EQ(rig.Drain(*reader), rig.Expected()) << seed;
    EXPECT_TRUE(reader->status().ok()) << reader->status();
  }
}

TEST(TableReaderTest, ReadersTakeTurnsAndSurviveEachOthersCancellation) {
  PathRig rig(20);
  rig.sa_delay = 5ms;
  auto first = rig.ReadAll();
  const auto second = rig.ReadAll();
  const auto third = rig.ReadAll();
  rig.RunUntil([&] { return rig.Asked(path_record::kAttribute) == 7; });
  first.reset();
  EXPECT_EQ(rig.Drain(*second), rig.Expected());
  EXPECT_EQ(rig.Drain(*third), rig.Expected());
  EXPECT_LE(rig.overlaps, 1);  // With the piece that was cancelled.
}

TEST(TableReaderTest, AStalledConsumerPausesItsQueryAndNoOther) {
  PathRig rig(150);
  auto stalled = rig.ReadAll();
  rig.RunFor(10s);
  EXPECT_LT(rig.budget->held_bytes(), 300U << 10);
  EXPECT_EQ(rig.Drain(*rig.ReadAll()).size(), 150U * 150);
  stalled.reset();
  EXPECT_EQ(rig.budget->held_bytes(), 0U);
}

TEST(TableReaderTest, RefusesWhileUnreadTablesFillTheBudget) {
  PathRig rig(20);
  rig.budget.emplace(4096);
  auto stalled = rig.ReadAll();
  rig.RunFor(1s);
  const int asked = rig.Asked(path_record::kAttribute);
  const auto refused = rig.ReadAll();
  EXPECT_THAT(rig.Drain(*refused), testing::IsEmpty());
  EXPECT_TRUE(Is(refused->status(), kTablesFull));
  EXPECT_EQ(rig.Asked(path_record::kAttribute), asked);

  stalled.reset();
  EXPECT_EQ(rig.Drain(*rig.ReadAll()), rig.Expected());
}

TEST(TableReaderTest, AnSaThatFallsSilentFailsTheTable) {
  PathRig rig(20);
  const auto reader = rig.ReadAll();
  rig.RunUntil([&] { return rig.Asked(path_record::kAttribute) == 5; });
  rig.sa_answers = false;
  EXPECT_LT(rig.Drain(*reader).size(), 400U);
  EXPECT_TRUE(Is(reader->status(), kSaNotAnswering)) << reader->status();
}

TEST(NodeWaitTest, WaitsForASilentSaUntilTheDeadline) {
  Rig rig;
  rig.sa_answers = false;
  Directory directory(rig.timeline, rig.sa, rig.port, {});
  std::vector<std::string> outcomes;
  const auto note = [&](const auto& nodes) { outcomes.push_back(ReasonOf(nodes.status())); };
  const NodeWait hasty(rig.timeline, directory, rig.sa, rig.timeline.now() + 10s, note);
  const NodeWait patient(rig.timeline, directory, rig.sa, kNever, note);
  rig.RunFor(20s);
  rig.sa_answers = true;
  rig.RunFor(60s);
  EXPECT_THAT(outcomes, testing::ElementsAre("sa_not_answering", "ok"));
}

}  // namespace
}  // namespace ibfab
