// What threads share, used by several at once. ThreadSanitizer is the stricter judge of these.

#include <gtest/gtest.h>

#include <filesystem>

#include "common/text.h"
#include "daemon/audit/audit_file.h"
#include "daemon/audit/audit_trail.h"
#include "daemon/loop/event_loop.h"
#include "daemon/paths/cache.h"

namespace ibfab {
namespace {

constexpr int kThreads = 4;

void OnEachThread(const std::function<void(int)>& work) {
  std::array<std::jthread, kThreads> threads;
  for (int i = 0; i < kThreads; ++i) threads[i] = std::jthread(work, i);
}

TEST(ThreadsTest, ALoopRunsEachThreadsTasksInOrder) {
  EventLoop loop("test");
  std::array<int, kThreads> next{};
  OnEachThread([&](int thread) {
    for (int i = 0; i < 5000; ++i) loop.Post([&, thread, i] { EXPECT_EQ(next[thread]++, i); });
    loop.PostAndWait([] {});
    EXPECT_EQ(next[thread], 5000);
  });
}

TEST(ThreadsTest, ReadersSeeWholePathsWhileTheCacheChanges) {
  PathCache cache(4000);
  const auto at = [](int lid) { return Endpoint{.gid = {1, Guid(lid)}, .known = true}; };
  OnEachThread([&](int thread) {
    for (int step = 0; step < 5000; ++step) {
      const int lid = 1 + step % 20;
      if (thread == 0) {
        const Path path{Lid(lid), Lid(step + 1), {.pkey = static_cast<uint16_t>(step + 1)}};
        const PathAnswer answer{at(1).gid, {&path, 1}};
        cache.Store(PathKey::Table({}, at(lid)), {&answer, 1}, Instant(1h));
        if (step % 500 == 0) cache.Invalidate();
        if (step % 700 == 0) cache.Clear();
        for (const PathKey& key : cache.SweepRows({})) cache.TakeDue(key, {}, Instant(2h));
        EXPECT_LE(cache.CountFresh({}), cache.stats().paths);
        continue;
      }
      PathBatch batch;
      batch.Add({at(lid)}, {at(1)});
      cache.Read(batch, PathCache::Reading::kFirst);
      EXPECT_EQ(Raw(batch.items[0].path.dlid), batch.items[0].path.traits.pkey);
    }
  });
}

TEST(ThreadsTest, EveryAuditRecordIsAWholeLineEvenIfItsTrailGoesEarly) {
  const std::string path = testing::TempDir() + "/threads-audit.log";
  std::filesystem::remove(path);
  AuditFile log(path);
  EventLoop loop("test");
  OnEachThread([&](int) {
    for (int i = 0; i < 50; ++i) {
      std::optional<AuditTrail> trail;
      loop.PostAndWait([&] {
        trail.emplace(log, AuditOrigin{}, [&](auto task) { loop.Post(std::move(task)); });
        trail->Add("cr_write", [](JsonLine&) {});
        trail->Commit([](const absl::Status& status) { EXPECT_TRUE(status.ok()); });
      });
      loop.PostAndWait([&] { trail.reset(); });
    }
  });
  log.AwaitNotes();
  const std::string text = *ReadTextFile(path);
  EXPECT_EQ(ContentLines(text).size(), 50 * kThreads);
  for (const Line& line : ContentLines(text)) EXPECT_EQ(line.text.rfind('{'), 0);
}

}  // namespace
}  // namespace ibfab
