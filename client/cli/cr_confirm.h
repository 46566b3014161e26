#pragma once

#include "absl/functional/function_ref.h"
#include "client/cli/session.h"
#include "ibfab/v1/cr.pb.h"

namespace ibfab::cli {

// Whether there is a terminal on which to ask.
bool CanConfirm();

// Makes the write. Unless `yes`, it first makes a dry run, shows what will happen and asks, and
// then writes only the devices that it showed. If the answer is no, the command has failed and
// `on_result` never runs.
absl::Status ConfirmAndWrite(Session& session, v1::WriteCrRequest request, bool yes,
                             absl::FunctionRef<void(const v1::CrWriteResult&)> on_result);

}  // namespace ibfab::cli
