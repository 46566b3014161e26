#pragma once

#include <string>
#include <vector>

#include "client/cli/session.h"
#include "common/options/options.h"
#include "ibfab/v1/paths.pb.h"

namespace ibfab::cli {

// The options that say which paths are meant, shared by `path`, `watch paths` and `cache warm`.
class PathOptions {
 public:
  // With `all_pairs_by_default` there is no --all-pairs, and it holds unless --from is given.
  void Define(Options& options, bool all_pairs_by_default = false);

  // From the options, and the command's arguments as the destinations.
  absl::StatusOr<v1::PathMatrix> Matrix(const Session& session) const;

  // Whether results should show their source.
  bool names_sources() const { return all_pairs_ || !from_.empty(); }

 private:
  std::vector<std::string> from_;
  bool all_pairs_ = false;
  bool all_pairs_by_default_ = false;
  v1::PathQuery query_;
};

}  // namespace ibfab::cli
