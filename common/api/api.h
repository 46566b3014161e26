#pragma once

#include <string>

namespace google::protobuf {
class Descriptor;
class MethodDescriptor;
}  // namespace google::protobuf

namespace ibfab {

inline constexpr char kVersion[] = "0.1.0";

inline constexpr size_t kMaxRequestBytes = 64 << 20;
inline constexpr size_t kMaxResponseBytes = 256 << 20;

// The trailing metadata in which a failed call carries its stable reason.
inline constexpr char kReasonMetadata[] = "ibfab-reason";

// The RPC that takes `request`. Every RPC has a request type of its own, in its service's file.
// Aborts if there is none, which is a programming error.
const google::protobuf::MethodDescriptor& MethodOf(const google::protobuf::Descriptor& request);

// "/ibfab.v1.Service/Method".
std::string PathOf(const google::protobuf::MethodDescriptor& method);

}  // namespace ibfab
