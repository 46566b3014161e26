#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <zlib.h>

#include <filesystem>
#include <fstream>

#include "daemon/audit/audit_file.h"
#include "daemon/audit/audit_search.h"
#include "daemon/audit/audit_trail.h"

namespace ibfab {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

// A record as version 1 stores it. Every later release must read it.
constexpr char kVersion1[] =
    R"({"v":1,"time":"2027-01-04T12:00:00.000000Z","event":"cr_write","request":"00000000000000aa",)"
    R"("uid":0,"login_uid":1000,"pid":7,"fabric":"a","reason":"why","target":"leaf01","lid":9,)"
    R"("name":"leaf01","hardware_id":599,"carrier":"0x0a",)"
    R"("blocks":[{"address":4096,"count":2,"values":[1,2]}]})"
    "\n";

class AuditTest : public testing::Test {
 protected:
  AuditTest() { fs::create_directories(folder); }
  ~AuditTest() override { fs::remove_all(folder); }

  static void Note(AuditLog& log, const std::string& event) {
    AuditTrail(log, {.uid = 5, .reason = "a\n\"b\x1b"}).Note(event, [](JsonLine&) {});
  }

  std::vector<FoundRecord> Search(const AuditFilter& filter = {}) {
    std::vector<FoundRecord> found;
    damaged = 0;
    AuditSearch search(path, filter);
    for (bool last = false; !last;) {
      const AuditSearch::Page page = search.Next();
      found.insert(found.end(), page.records.begin(), page.records.end());
      damaged += page.damaged_lines;
      last = page.last;
    }
    return found;
  }

  std::vector<std::string> Events() {
    std::vector<std::string> events;
    for (const FoundRecord& record : Search()) events.push_back(record.event);
    return events;
  }

  const fs::path folder = fs::path(testing::TempDir()) / "audit";
  const std::string path = folder / kAuditFileName;
  uint32_t damaged = 0;
};

TEST_F(AuditTest, ReadsAndFiltersVersion1) {
  std::ofstream(path) << kVersion1;
  const FoundRecord record = Search().at(0);
  EXPECT_EQ(record.who, "uid 1000 as 0");
  EXPECT_EQ(record.device, "leaf01 (LID 9)");
  EXPECT_EQ(record.summary, "0x1000=0x1,0x2 \"why\"");
  EXPECT_EQ(Search({.uid = 1000, .address = 0x1004}).size(), 1);
  EXPECT_EQ(Search({.address = 0x1008}).size(), 0);
  EXPECT_EQ(Search({.uid = 1001}).size(), 0);
}

TEST_F(AuditTest, ATornLineSpoilsNoOther) {
  std::ofstream(path) << kVersion1 << std::string(kVersion1, 40);
  AuditFile log(path);
  Note(log, "next");
  log.AwaitNotes();
  EXPECT_THAT(Events(), ElementsAre("cr_write", "next"));
  EXPECT_EQ(damaged, 1);
}

TEST_F(AuditTest, SurvivesRotationAndSearchesTheCopies) {
  gzFile old = gzopen((path + ".2.gz").c_str(), "w");
  gzputs(old, kVersion1);
  gzclose(old);
  fs::last_write_time(path + ".2.gz", fs::file_time_type::clock::now() - 24h);
  AuditFile log(path);
  Note(log, "before");
  log.AwaitNotes();
  fs::rename(path, path + ".1");
  Note(log, "after");
  log.AwaitNotes();
  EXPECT_THAT(Events(), ElementsAre("cr_write", "before", "after"));
}

TEST_F(AuditTest, KeepsOutcomesUntilTheDiskTakesThem) {
  fs::create_directory(path);
  AuditFile log(path);
  Note(log, "outcome");
  log.AwaitNotes();
  EXPECT_FALSE(log.healthy());
  fs::remove(path);
  log.AwaitNotes();
  EXPECT_THAT(Events(), ElementsAre("outcome"));
}

TEST_F(AuditTest, OnlyCountsAFloodOfRefusals) {
  {
    AuditFile log(path, {.refusals_per_minute = 2});
    for (int i = 0; i < 100; ++i) AuditTrail(log, {}).Refuse("cr_write", absl::AbortedError(""));
  }
  EXPECT_THAT(Events(), ElementsAre("refused", "refused", "omitted"));
  EXPECT_EQ(Search().back().summary, "98 records");
}

}  // namespace
}  // namespace ibfab
