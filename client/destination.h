#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/client_options.h"

namespace google::protobuf {
class ServiceDescriptor;
}

namespace ibfab {

// Where a client's options point, in gRPC's terms.
struct Destination {
  std::string shown;  // As the user would write it.
  std::string grpc_target;
  std::string tls_name;   // Empty for Unix sockets.
  bool balanced = false;  // There may be several daemons behind it. A host name may stand for many.
};

// Several host names are looked up here, once; a single one is left to gRPC, which looks again.
absl::StatusOr<Destination> DestinationOf(const ClientOptions& options);

// A gRPC service config that spreads calls over the daemons, and repeats those RPCs of `service`
// whose idempotency_level allows it. With `heed_health`, only daemons that report the service as
// healthy are used.
std::string ServiceConfigFor(const google::protobuf::ServiceDescriptor& service, bool heed_health);

}  // namespace ibfab
