#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "client/cli/session.h"
#include "client/cli/table.h"
#include "ibfab/v1/paths.pb.h"

namespace ibfab::cli {

// Prints path results as a table or as JSON lines. A failed one marks the session failed, unless it
// is `watching`, where lines also have a time.
class PathPrinter {
 public:
  PathPrinter(Session& session, bool show_source, bool watching);

  void Print(const v1::PortLabel& source, const v1::PortLabel& destination,
             const v1::PathResult& path);
  void Flush() { table_.Flush(); }

 private:
  // Spelling out a GID is most of the work of a line, and the same ones keep coming.
  const std::string& TextOf(const Gid& gid);
  void PrintJson(const v1::PortLabel& source, const v1::PortLabel& destination,
                 const v1::PathResult& path);

  Session& session_;
  bool show_source_;
  bool watching_;
  Table table_;
  std::vector<std::string> cells_;
  absl::flat_hash_map<Gid, std::string> gids_;
};

}  // namespace ibfab::cli
