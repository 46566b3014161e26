#pragma once

#include <infiniband/verbs.h>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "common/ids.h"
#include "ibfab/v1/paths.pb.h"

// Helps with the messages of paths.proto. Send them with Client::Call, CallAsync or Open.

namespace ibfab {

inline Gid SourceGid(const v1::PathResult& path) {
  return {path.sgid_prefix(), Guid{path.sgid_guid()}};
}
inline Gid DestinationGid(const v1::PathResult& path) {
  return {path.dgid_prefix(), Guid{path.dgid_guid()}};
}

// What the host that is the path's source knows of its own port.
struct SourcePort {
  uint8_t number = 1;
  uint8_t lmc = 0;
  uint8_t gid_index = 0;   // Of the path's SGID.
  bool needs_grh = false;  // IBV_QPF_GRH_REQUIRED.
};

// For ibv_create_ah or ibv_modify_qp. `path` must have no error.
ibv_ah_attr ToAddressHandleAttributes(const v1::PathResult& path, const SourcePort& port = {});

// Reads the responses of one ResolvePathMatrix call.
class PathMatrixReader {
 public:
  // `source` and `destination` are indices into sources() and destinations(). `path` has no labels,
  // and is valid during the call.
  using Visit = absl::FunctionRef<void(int source, int destination, const v1::PathResult& path)>;

  // Visits each path or error in order. Fails if `response` is malformed.
  absl::Status Read(const v1::ResolvePathMatrixResponse& response, Visit visit);

  const v1::PortList& sources() const { return sources_; }
  const v1::PortList& destinations() const { return destinations_; }

 private:
  v1::PortList sources_;
  v1::PortList destinations_;
  google::protobuf::RepeatedPtrField<v1::PathResult> kinds_;
};

}  // namespace ibfab
