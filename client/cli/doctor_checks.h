#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "client/cli/session.h"
#include "ibfab/v1/status.pb.h"

// What `ibfab doctor` looks at, and what it concludes.

namespace ibfab::cli {

struct Finding {
  bool ok() const { return reason.empty(); }

  std::string check;
  std::string text;
  std::string reason;  // A stable word for the cause of a failure.
  std::string advice;  // What to do, unless `text` says so.
};

// The daemon's status, once it has had a moment to reach its SA and subscribe.
absl::StatusOr<v1::GetStatusResponse> SettledStatus(Session& session);

Finding CheckDaemon(Session& session, const absl::StatusOr<v1::GetStatusResponse>& status);
Finding ExplainNoFabric(const v1::GetStatusResponse& status);

// Reports each check up to the first that fails. An error means that a check could not be made.
absl::Status CheckFabric(Session& session, const v1::FabricState& fabric,
                         const google::protobuf::RepeatedPtrField<v1::Target>& targets,
                         absl::FunctionRef<void(const Finding&)> report);

}  // namespace ibfab::cli
