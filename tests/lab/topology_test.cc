#include "tests/lab/topology.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

namespace ibfab::lab {
namespace {

using testing::HasSubstr;

constexpr char kDump[] = R"(# Initiated from node 00000000000000a0 port 00000000000000a2
src/query_smp.c:197; umad (DR path slid 0; dlid 0; 0,1,7 Attr 0x11:0) bad status 110
Chassis 1 (guid 0x10)

vendid=0x8f1
devid=0x5a5a
switchguid=0x10(10)
Switch	36 "S-0000000000000010"		# "Rack "4" # lid 7" enhanced port 0 lid 9 lmc 0
[3][ext 6]	"H-00000000000000a0"[2](a7) 		# "host mlx4_0" lid 72 4xFDR10

devid=0x1021
Ca	2 "H-00000000000000a0"		# "host mlx4_0"
[2](a7) 	"S-0000000000000010"[3][ext 6]		# lid 72 lmc 0 "Rack "4" # lid 7" lid 9 4xFDR10
)";

TEST(TopologyTest, ReadsADumpWithHeadingsWarningsAndOddNames) {
  const auto topology = ParseTopology(kDump);
  ASSERT_TRUE(topology.ok()) << topology.status();
  ASSERT_EQ(topology->nodes.size(), 2);
  const Node& leaf = topology->nodes[0];
  const Node& host = topology->nodes[1];
  EXPECT_EQ(leaf.description, R"(Rack "4" # lid 7)");
  EXPECT_EQ(leaf.ports[0].lid, 9);
  EXPECT_EQ(leaf.device_id, 0x5a5a);
  EXPECT_EQ(leaf.ports[3].peer_port, 2);
  EXPECT_EQ(host.name(), "host");
  EXPECT_EQ(host.guid, 0xa0);
  EXPECT_EQ(host.ports[2].guid, 0xa7);
  EXPECT_EQ(host.ports[2].lid, 72);
  EXPECT_EQ(host.ports[2].link, "4xFDR10");
  EXPECT_EQ(topology->origin, 1);
}

TEST(TopologyTest, NamesWhatIsWrong) {
  const auto error = [](const std::string& text) {
    return ParseTopology(text).status().ToString();
  };
  const std::string dump = kDump;
  EXPECT_THAT(error("hello"), HasSubstr("no links"));
  EXPECT_THAT(error("[1] \"S-1\"[1]"), HasSubstr("line 1: a port comes before any node"));
  EXPECT_THAT(error(dump + "[3] \"S-0000000000000010\"[4]"), HasSubstr("line 14: the node has no"));
  EXPECT_THAT(error(dump + "[1] \"S-0000000000000010\"[3]"), HasSubstr("two cables"));
  EXPECT_THAT(error(dump + "Ca 1 \"H-a0\""), HasSubstr("appears twice"));
}

TEST(TopologyTest, TreesOfAnySizeHaveDistinctLidsAndMatchingCables) {
  for (const int hosts : {1, 2, 33, 2048, 2049, kMaxHosts}) {
    const auto tree = GenerateFatTree({.hosts = hosts}, 0);
    ASSERT_TRUE(tree.ok()) << hosts;
    std::set<uint16_t> lids;
    for (const Node& node : tree->nodes) {
      lids.insert(node.ports[node.is_switch() ? 0 : 1].lid);
      ASSERT_LE(node.ports.size(), 65);
      for (const NodePort& port : node.ports) {
        if (port.peer == kNoNode) continue;
        ASSERT_EQ(&tree->nodes[tree->nodes[port.peer].ports[port.peer_port].peer], &node);
      }
    }
    EXPECT_EQ(lids.size(), tree->nodes.size());
  }
  EXPECT_FALSE(GenerateFatTree({.hosts = kMaxHosts, .lmc = 1}, 0).ok());
}

}  // namespace
}  // namespace ibfab::lab
