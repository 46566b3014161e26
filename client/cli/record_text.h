#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "common/json/json_line.h"
#include "ibfab/v1/wire.pb.h"

namespace ibfab::cli {

// One field of an SA record as people read and write it, by its description in records.proto.
class RecordField {
 public:
  using Message = google::protobuf::Message;

  // All the fields of a record, in order.
  static std::vector<RecordField> AllOf(const google::protobuf::Descriptor& record);

  explicit RecordField(const google::protobuf::FieldDescriptor& field);

  const std::string& name() const { return field_->name(); }
  const std::string& heading() const { return wire_->column(); }  // Empty unless a usual column.
  bool secret() const { return wire_->secret(); }
  bool numeric() const;

  // Sets the field of a filter, or adds to its list. A value with a selector may start with < or >,
  // or be "best". Errors quote the text.
  absl::Status Parse(absl::string_view text, Message& filter) const;
  std::string Help() const;  // What Parse takes.

  // Adds nothing if the field is unset.
  void AddJson(const Message& record, JsonLine& line) const;
  // For a table: "-" if the field is unset.
  void Format(const Message& record, std::string& out) const;

 private:
  // Calls `visit` with each value, as one of the types that JsonLine takes.
  template <typename Visit>
  void Each(const Message& record, Visit visit) const;
  absl::Status ParseNumber(absl::string_view text, Message& filter) const;
  absl::Status ParseEnum(absl::string_view text, Message& filter) const;

  const google::protobuf::FieldDescriptor* field_;
  const v1::Wire* wire_;
  const google::protobuf::Reflection* reflection_;
  const google::protobuf::FieldDescriptor* selector_ = nullptr;
  std::vector<std::string> words_;  // For an enum, by value. The first is empty.
};

// Bytes from pairs of hexadecimal digits, with an optional "0x" and any spaces or colons.
absl::Status ParseHexBytes(absl::string_view text, std::string* out);

}  // namespace ibfab::cli
