#pragma once

#include <cstdint>
#include <variant>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "daemon/directory/node_map.h"
#include "daemon/records/schema.h"

// Records must be at least as long as their type says. Any bytes are safe.

namespace ibfab {

// What one component of a record says. Flags and enums are numbers.
using RecordValue = std::variant<uint64_t, double, Gid, absl::string_view>;

// A code in bytes, Gb/s or seconds. 0 for a code that we do not know, and for other units.
double InUnit(v1::Wire::Unit unit, uint32_t code);

// Passes the component's value to `visit`: each one of a list, and none if it cannot be told. Text
// lasts only for that call.
void ReadComponent(const Component& component, Bytes record, const NodeMap& nodes,
                   absl::FunctionRef<void(const RecordValue&)> visit);

// Fills `out`, an empty message of the record's type.
void DecodeRecord(const RecordType& type, Bytes record, const NodeMap& nodes, bool with_secrets,
                  google::protobuf::Message& out);

}  // namespace ibfab
