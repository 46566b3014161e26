#pragma once

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "daemon/directory/directory.h"
#include "daemon/paths/batch.h"

namespace ibfab {

// Says why the SA gave no path, which the SA itself never does. It knows the local port's P_Keys,
// and asks for those of other ports if the daemon has the trusted SM_Key that this takes.
//
// Use on the fabric's loop only.
class Partitions {
 public:
  Partitions(Timeline& timeline, SaClient& sa, CurrentPort& port, Directory& directory)
      : timeline_(timeline), sa_(sa), port_(port), directory_(directory) {}

  // Fetches what Explain will want to know, briefly, and then calls `done` in a later turn. Returns
  // null, and does not call, if there is nothing to fetch.
  [[nodiscard]] Connection Prepare(const PathBatch& batch, Terms terms,
                                   absl::AnyInvocable<void()> done);

  // Gives each item that has no path its error.
  void Explain(PathBatch& batch) const;

  void Forget() { tables_.clear(); }

 private:
  const std::vector<uint16_t>* KeysOf(const Endpoint& end) const;
  bool KnownToShareNone(const PathBatch::Item& item, std::optional<uint16_t> pkey) const;

  Timeline& timeline_;
  SaClient& sa_;
  CurrentPort& port_;
  Directory& directory_;
  absl::flat_hash_map<Gid, std::optional<std::vector<uint16_t>>> tables_;
  Instant expires_;
};

}  // namespace ibfab
