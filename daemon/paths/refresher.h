#pragma once

#include <optional>
#include <vector>

#include "daemon/paths/fetch.h"

namespace ibfab {

// Asks again for the cached paths that callers have read, once they reach three quarters of their
// maximum age. It does one row at a time and then rests, so that it takes only its share of the
// SA's time; what it does not reach expires. Use on the fabric's loop only.
class Refresher {
 public:
  Refresher(const FetchContext& context, const PathSettings& settings);

  // At what age a path is refreshed.
  static Duration DueAge(const PathSettings& settings) { return settings.max_age * 3 / 4; }

 private:
  void Next();

  const FetchContext& context_;
  const PathSettings& settings_;
  std::vector<PathKey> rows_;
  PathBatch batch_;
  std::optional<Fetch> fetch_;
  Timer timer_;
};

}  // namespace ibfab
