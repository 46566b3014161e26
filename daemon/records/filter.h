#pragma once

#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/records/decode.h"
#include "daemon/records/schema.h"
#include "daemon/sa/client.h"

namespace ibfab {

// The fields that are set in a record message, as a query and as a test of the answers. An SA may
// ignore a component without saying so, so every record must pass the test too.
class RecordFilter {
 public:
  // INVALID_ARGUMENT for a value that does not fit its field, or a field that is given twice over.
  // `nodes` must outlive the filter.
  static absl::StatusOr<RecordFilter> Make(const google::protobuf::Message& fields,
                                           const NodeMap& nodes);

  // A GetTable with the components that the SA can be told.
  const SaQuery& query() const { return query_; }

  // Whether the SA is told of conditions on `component`.
  bool Tells(const Component& component) const;

  // Also requires the record's subject to be one of these LIDs.
  void KeepOnly(absl::Span<const Lid> lids);

  bool Matches(Bytes record) const;

 private:
  struct Condition {
    const Component* component;
    std::variant<uint64_t, double, Gid, std::string> value;
    int selector = 0;  // A v1::Selector.
  };

  RecordFilter(const RecordType& type, const NodeMap& nodes);
  absl::Status Add(const google::protobuf::Message& fields, const Component& component);
  absl::Status Require(Condition condition);
  absl::Status ApplySelector(const google::protobuf::Message& fields, const Component& code);
  bool Holds(const Condition& condition, const RecordValue& value) const;
  bool HoldsForNumber(const Condition& condition, uint64_t number) const;

  const RecordType* type_;
  const NodeMap* nodes_;
  bool lmc_;
  SaQuery query_;
  std::vector<Condition> conditions_;
  std::vector<bool> subjects_;  // By LID. Empty means any.
};

}  // namespace ibfab
