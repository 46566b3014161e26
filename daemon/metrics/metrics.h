#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "daemon/audit/audit_file.h"
#include "daemon/config/config.h"
#include "daemon/fabric/fabrics.h"
#include "daemon/rpc/server.h"

namespace ibfab {

// Serves /metrics to Prometheus for as long as the result lives, which the other arguments must
// outlast. The modules keep their own counters, and these are read at each scrape. With no port in
// `settings` it does nothing.
absl::StatusOr<Connection> ServeMetrics(const MetricsSettings& settings, const Fabrics& fabrics,
                                        const rpc::Server& server, const AuditFile& audit);

}  // namespace ibfab
