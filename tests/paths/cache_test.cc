#include "daemon/paths/cache.h"

#include <gtest/gtest.h>

namespace ibfab {
namespace {

constexpr Instant kNow(1h);

Endpoint At(int lid) { return {.gid = {0xfe80, Guid(lid)}, .known = true}; }

void StoreRow(PathCache& cache, int source, int width) {
  std::vector<Path> paths(width);
  std::vector<PathAnswer> answers(width);
  for (int i = 0; i < width; ++i) {
    paths[i] = {Lid(source), Lid(i + 1), {.sl = static_cast<uint8_t>(i % 3)}};
    answers[i] = {At(i + 1).gid, {&paths[i], 1}};
  }
  cache.Store(PathKey::Table({}, At(source)), answers, kNow);
}

bool Holds(PathCache& cache, int source, int destination) {
  PathBatch batch;
  batch.Add({At(source)}, {At(destination)});
  cache.Read(batch, PathCache::Reading::kFirst);
  const Path& path = batch.items[0].path;
  return path.slid == Lid(source) && path.dlid == Lid(destination) &&
         path.traits.sl == (destination - 1) % 3;
}

TEST(PathCacheTest, ADensePathTakesAtMostSixteenBytes) {
  PathCache cache(256 << 20);
  for (int source = 1; source <= 100; ++source) StoreRow(cache, source, 3700);
  EXPECT_EQ(cache.stats().paths, 370'000);
  EXPECT_LE(cache.stats().bytes, 16 * cache.stats().paths);
  EXPECT_TRUE(Holds(cache, 77, 3699));
}

TEST(PathCacheTest, OneScanDoesNotFlushTheRowsInUse) {
  constexpr size_t kLimit = 100'000;
  PathCache cache(kLimit);
  for (int source = 1; source <= 20; ++source) {
    StoreRow(cache, source, 100);
    ASSERT_TRUE(Holds(cache, source, 7));
  }
  for (int source = 21; source <= 2000; ++source) {
    StoreRow(cache, source, 100);
    ASSERT_LE(cache.stats().bytes, kLimit);
  }
  for (int source = 1; source <= 20; ++source) EXPECT_TRUE(Holds(cache, source, 7)) << source;
  EXPECT_FALSE(Holds(cache, 21, 7));
}

TEST(PathCacheTest, AFreshEntryDoesNotVouchForTheRestOfItsRow) {
  PathCache cache(1 << 20);
  StoreRow(cache, 1, 100);
  cache.Invalidate();
  StoreRow(cache, 1, 10);
  EXPECT_TRUE(Holds(cache, 1, 10));
  EXPECT_FALSE(Holds(cache, 1, 11));
}

}  // namespace
}  // namespace ibfab
