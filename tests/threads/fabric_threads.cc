// Uses a live fabric from several threads, as gRPC's do. It runs in the lab.

#include <gtest/gtest.h>

#include <future>

#include "daemon/fabric/fabrics.h"
#include "daemon/paths/resolver.h"

namespace ibfab {
namespace {

// Looks in the cache on this thread, and takes a miss to the loop.
PathBatch Resolve(Fabric& fabric, const PathResolver::View& view, const Port& port) {
  const Instant now = Instant::clock::now();
  PathBatch batch = view.NewBatch({}, now);
  batch.Add(view.Local(), {{.gid = port.gid, .known = true}});
  fabric.paths().Read(batch);
  if (batch.complete()) return batch;
  std::promise<void> done;
  Connection work;
  fabric.Post([&] {
    work = fabric.paths().Complete(batch, {.began = now}, [&] {
      fabric.Post([&, finished = std::move(work)]() mutable {
        finished.reset();
        done.set_value();
      });
    });
  });
  done.get_future().wait();
  return batch;
}

TEST(FabricThreadsTest, LookupsStatusAndReloadsRunTogether) {
  Fabrics fabrics({}, {});
  Fabric& fabric = *fabrics.Find("").value();
  while (!fabric.paths().view().steady) std::this_thread::sleep_for(1ms);

  std::array<std::jthread, 4> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (size_t i = 0; i < 1000; ++i) {
        const PathResolver::View view = fabric.paths().view();
        const Port& port = view.nodes->ports()[i % view.nodes->ports().size()];
        EXPECT_EQ(Resolve(fabric, view, port).items[0].path.dlid, port.lid);
        EXPECT_TRUE(fabrics.All().at(0)->status().ready());
        if (i % 50 == 0) fabric.Post([&] { fabric.paths().Flush(); });
        if (i % 70 == 0) fabrics.Configure({.node_names = {{port.node_guid, std::to_string(i)}}});
      }
    });
  }
}

}  // namespace
}  // namespace ibfab
