#pragma once

#include <cstddef>

#include "absl/status/statusor.h"
#include "common/error.h"
#include "daemon/directory/target.h"
#include "daemon/records/filter.h"
#include "daemon/records/table_reader.h"
#include "ibfab/v1/sa.pb.h"

namespace ibfab {

inline constexpr Reason kAdminsOnly{"admins_only", absl::StatusCode::kPermissionDenied};
inline constexpr Reason kNeedsSmKey{"needs_sm_key", absl::StatusCode::kFailedPrecondition};
inline constexpr Reason kCutShort{"cut_short", absl::StatusCode::kDataLoss};

// Who asks, and what the daemon has to ask with.
struct TableContext {
  bool admin = false;
  bool daemon_has_key = false;
  Gid local_gid;
  size_t max_multipath_gids = 0;

  // The request's, expanded and labelled.
  std::vector<Match> targets;
  std::vector<Match> sources;
};

// One call's question to the SA: what to send, which answers count, and what the caller sees of
// them.
class TableQuery {
 public:
  // Refuses what this caller may not ask. `nodes` must outlive the query.
  static absl::StatusOr<TableQuery> Make(const v1::QuerySaRequest& request, const NodeMap& nodes,
                                         const TableContext& context);

  const TablePlan& plan() const { return plan_; }

  // Adds `record` to `response` if it matches. Returns whether it did.
  bool Offer(Bytes record, v1::QuerySaResponse& response);

  // The call's outcome, once the reader has ended with `status` and every record has been offered.
  absl::Status Outcome(const absl::Status& status) const;

 private:
  TableQuery(const RecordType& type, const NodeMap& nodes, RecordFilter filter);
  absl::Status PlanPaths(const v1::QuerySaRequest& request, const TableContext& context);
  absl::Status PlanSubjects(const v1::QuerySaRequest& request, const TableContext& context);

  const RecordType* type_;
  const NodeMap* nodes_;
  RecordFilter filter_;
  TablePlan plan_;
  const google::protobuf::FieldDescriptor* results_ = nullptr;
  bool with_secrets_ = false;
  bool lacks_key_ = false;
  size_t offered_ = 0;
};

}  // namespace ibfab
