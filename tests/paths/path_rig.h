#pragma once

#include <set>

#include "daemon/paths/resolver.h"
#include "tests/support/rig.h"

namespace ibfab {

// A path resolver on a stand-in SA whose paths have the SL `sl` and the query's P_Key.
struct PathRig : Rig {
  // A lookup that may be unfinished.
  struct Lookup {
    PathBatch batch;
    Connection work;
    bool done = false;
  };

  explicit PathRig(int adapters = 64, const PathSettings& settings = {}, uint32_t seed = 1);

  // From the port at `source` to each LID from `first` to `last`, named by GID.
  PathBatch Batch(int source, int first, int last, const PathQuery& query = {});
  Lookup& Start(PathBatch batch, Duration limit = 30s, ClientId client = {});
  PathBatch& Finish(Lookup& lookup);
  PathBatch& Resolve(PathBatch batch) { return Finish(Start(std::move(batch))); }
  PathBatch::Item& Resolve(int destination) {
    return Resolve(Batch(2, destination, destination)).items[0];
  }

  int points() const { return resolver.counters().points; }
  int tables_asked() const { return resolver.counters().tables; }

  uint8_t sl = 0;
  std::set<Lid> unreachable;
  size_t records_served = 0;

  Routing routing;
  PathResolver resolver;
  std::list<Lookup> lookups;

 private:
  std::vector<Record> PathRecords(const Mad& query);
};

}  // namespace ibfab
