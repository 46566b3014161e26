#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "daemon/directory/host_list.h"
#include "daemon/directory/target.h"
#include "daemon/sa/layouts.h"
#include "tests/support/rig.h"

namespace ibfab {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class DirectoryTest : public testing::Test, public Rig {
 protected:
  // The LID of each match, or why it failed.
  std::vector<std::string> Find(const std::string& text) {
    const absl::StatusOr<Target> target = ParseTarget(text);
    if (!target.ok()) return {"bad: " + std::string(target.status().message())};
    std::vector<std::string> found;
    Expand(*target, directory.Snapshot().get(), [&](Match& match) {
      found.push_back(match.status.ok()
                          ? ToString(match.lid)
                          : ReasonOf(match.status) + ": " + std::string(match.status.message()));
    });
    return found;
  }

  void Reload() {
    directory.Reload();
    RunUntil([this] { return !directory.updating(); });
  }
};

TEST_F(DirectoryTest, FindsAPortByEveryKindOfName) {
  const Port& port = nodes[2];
  for (const std::string& text :
       {std::string("3"), std::string(" 0x3 "), std::string("LID:3"), ToString(port.gid),
        ToString(port.gid.guid), ToString(port.node_guid), std::string("0002:c903:0000:0031"),
        std::string("node3"), std::string("NODE3  mlx5_0"), std::string("name:node3"),
        std::string("host:node3")}) {
    EXPECT_THAT(Find(text), ElementsAre("3")) << text;
  }
}

TEST_F(DirectoryTest, ExpandsSets) {
  EXPECT_THAT(Find("8-500"), ElementsAre("8", "9", "10"));
  EXPECT_THAT(Find("all:switches"), ElementsAre("9", "10"));
  EXPECT_THAT(Find("host:node[7-9]"), ElementsAre("7", "8", HasSubstr("unknown_target")));
  EXPECT_THAT(Find("host:switch1"), ElementsAre(HasSubstr("unknown_target")));
}

TEST_F(DirectoryTest, ANameThatFitsSeveralNodesListsThem) {
  nodes[3].description = "node3 mlx5_1";
  Reload();
  EXPECT_THAT(Find("node3"), ElementsAre(testing::AllOf(HasSubstr("ambiguous_target"),
                                                        HasSubstr("LID 3"), HasSubstr("LID 4"))));
  EXPECT_THAT(Find("host:node3"), ElementsAre("3", "4"));
}

TEST_F(DirectoryTest, RefusesWhatCouldNameNothing) {
  for (const char* text :
       {"", "0", "49152", "9-3", "lid:x", "guid:x", "all:x", "host:a[1-", "host:a[1-99999]"}) {
    EXPECT_THAT(Find(text), ElementsAre(testing::StartsWith("bad: "))) << text;
  }
}

TEST_F(DirectoryTest, KeepsAllBytesOfADescriptionAndPrintsThemSafely) {
  nodes[4].description = std::string(61, 'x') + "\x1b\xffz";
  Reload();
  const auto snapshot = directory.Snapshot();
  EXPECT_EQ(snapshot->ByLid(Lid{5})->description, nodes[4].description);
  EXPECT_EQ(snapshot->ByLid(Lid{5})->name, std::string(61, 'x') + "\\x1b\\xffz");
}

TEST_F(DirectoryTest, UsesTheNameMapBesideDescriptions) {
  directory.SetNames(
      *ParseNameMap("# racks\r\n\r\n" + ToString(nodes[8].node_guid) + "\t\"Leaf #1\"  # top\r\n"));
  RunFor(1ms);
  EXPECT_THAT(Find("leaf #1"), ElementsAre("9"));
  EXPECT_THAT(Find("switch1"), ElementsAre("9"));
  EXPECT_THAT(std::string(ParseNameMap("\n\nleaf 0x1").status().message()), HasSubstr("line 3"));
}

TEST_F(DirectoryTest, ALoadUnderWayDoesNotBringBackARemovedPort) {
  sa_delay = 100ms;
  directory.Reload();
  RunFor(50ms);
  directory.Remove(nodes[4].gid.guid);
  RunFor(1s);
  EXPECT_EQ(directory.Snapshot()->ByLid(Lid{5}), nullptr);
}

TEST_F(DirectoryTest, LoadsAgainWhenTheSaReturns) {
  sa_answers = false;
  RunFor(10s);
  nodes[4].lid = Lid{99};
  sa_answers = true;
  RunFor(3s);
  EXPECT_THAT(Find("node5"), ElementsAre("99"));
}

TEST(HostListTest, FollowsSlurm) {
  EXPECT_THAT(*ExpandHostList("login,dgx-[08-10,3]-ib[0-1]"),
              ElementsAre("login", "dgx-08-ib0", "dgx-08-ib1", "dgx-09-ib0", "dgx-09-ib1",
                          "dgx-10-ib0", "dgx-10-ib1", "dgx-3-ib0", "dgx-3-ib1"));
}

}  // namespace
}  // namespace ibfab
