#pragma once

#include "absl/types/span.h"
#include "daemon/audit/audit_trail.h"
#include "daemon/cr/write.h"

// The audit records of CR-space writes. Their format is in docs/cr-space.md.

namespace ibfab {

// Holds what is about to be done to `device`, for the trail's next commit.
void AuditIntent(AuditTrail& trail, const CrWrite& write, const CrDevice& device, const Chip& chip);

void AuditOutcome(AuditTrail& trail, const CrWrite& write, const CrDevice& device,
                  const CrWriteResult& result);

// `targets` are as the caller wrote them. Only the first few of them, and of the values, are kept.
void AuditRefusal(AuditTrail& trail, const CrWrite& write, absl::Span<const std::string> targets,
                  const absl::Status& why);

}  // namespace ibfab
