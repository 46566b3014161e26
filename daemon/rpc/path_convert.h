#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/paths/resolver.h"
#include "daemon/rpc/call.h"
#include "ibfab/v1/paths.pb.h"

// What the handlers of paths.proto share.

namespace ibfab::rpc {

absl::StatusOr<PathQuery> FromProto(const v1::PathQuery& query);

PathBatch NewBatch(const PathResolver::View& view, const PathQuery& query,
                   const v1::LookupOptions& options, Instant began);

// For a wait that starts now.
FetchTerms TermsOf(const UntypedCall& call, Instant began);

// The ports on one side of a lookup.
class PathEnds {
 public:
  // While the view has no nodes, every target fails with `no_nodes`.
  PathEnds(const PathResolver::View& view, absl::Status no_nodes, bool describe)
      : view_(view), no_nodes_(std::move(no_nodes)), describe_(describe) {}

  // Fails as FromProto does.
  absl::Status Add(const v1::Target& written, size_t& breadth);
  void AddLocalPort();
  void Clear();

  std::vector<PathEnd> ends;
  std::vector<v1::PortLabel> labels;  // If described.

 private:
  // The quick way for a port that is named by its own GUID or GID.
  bool AddIfPlain(const v1::Target& written);

  const PathResolver::View& view_;
  absl::Status no_nodes_;
  bool describe_;
};

// For a lookup that will not wait for the directory.
absl::Status NodesPending();

// All but the DGID, the DLID, the pair and the labels; and all but the last two.
void KindToProto(const PathBatch& batch, const PathBatch::Item& item, size_t rank, Instant now,
                 v1::PathResult& out);
void ToProto(const PathBatch& batch, const PathBatch::Item& item, size_t rank, Instant now,
             v1::PathResult& out);

// How many results an item gives: one for each path, or one for its error.
inline size_t ResultCount(const PathBatch::Item& item) { return std::max<size_t>(item.count, 1); }

inline uint32_t AgeMs(const PathBatch::Item& item, Instant now) {
  return item.count == 0 ? 0 : std::max(now - item.asked, Duration::zero()) / 1ms;
}

}  // namespace ibfab::rpc
