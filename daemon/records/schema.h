#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "daemon/mad/field.h"
#include "ibfab/v1/wire.pb.h"

namespace ibfab {

// One field of a record, as records.proto describes it.
struct Component {
  // The component that holds the bits: this one, unless it restates another.
  const Component& stored() const { return of.empty() ? *this : *of.front(); }

  const google::protobuf::FieldDescriptor* field = nullptr;
  const v1::Wire* wire = nullptr;
  Field place{};  // For a list, that of its first value.
  std::vector<const Component*> of;
  const Component* selector = nullptr;
  bool secret = false;  // Also if it restates a secret.
  std::vector<std::string> flag_names;
};

// The layout of one kind of SA record. Immutable, so any thread may use it.
class RecordType {
 public:
  // `message` must be one of the records in records.proto.
  static const RecordType& Of(const google::protobuf::Descriptor& message);

  explicit RecordType(const google::protobuf::Descriptor& message);
  RecordType(const RecordType&) = delete;
  RecordType& operator=(const RecordType&) = delete;

  uint16_t attribute() const { return attribute_; }
  size_t size() const { return size_; }
  const std::vector<Component>& components() const { return components_; }
  const Component* subject() const { return subject_; }  // What targets choose by, if anything.

  // `field` must belong to this record.
  const Component& operator[](const google::protobuf::FieldDescriptor* field) const {
    return components_[field->index()];
  }

 private:
  uint16_t attribute_;
  size_t size_;
  std::vector<Component> components_;
  const Component* subject_ = nullptr;
};

// `record`, or the start of one, with zeros for its secret keys. An attribute that records.proto
// does not describe has none.
std::string WithoutKeys(uint16_t attribute, std::string record);

}  // namespace ibfab
