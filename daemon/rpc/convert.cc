#include "daemon/rpc/convert.h"

#include "absl/strings/str_cat.h"
#include "common/text.h"

namespace ibfab {

absl::StatusOr<Target> FromProto(const v1::Target& target) {
  switch (target.kind_case()) {
    case v1::Target::kText:
      return ParseTarget(target.text());
    case v1::Target::kLid:
      if (IsUnicastLid(target.lid())) return Lid(target.lid());
      return ParseTarget(absl::StrCat("lid:", target.lid()));  // For its error.
    case v1::Target::kGuid:
      return Guid{target.guid()};
    case v1::Target::kGid:
      return FromProto(target.gid());
    default:
      return absl::InvalidArgumentError("a target is empty");
  }
}

absl::StatusOr<Target> FromProto(const v1::Target& target, size_t& breadth) {
  absl::StatusOr<Target> parsed = FromProto(target);
  if (parsed.ok()) breadth += Breadth(*parsed);
  if (breadth <= kMaxRequestBreadth) return parsed;
  return absl::InvalidArgumentError(
      absl::StrCat("the targets could stand for more than ", kMaxRequestBreadth, " ports"));
}

void ToProto(const Gid& gid, v1::Gid& out) {
  out.set_prefix(gid.prefix);
  out.set_guid(Raw(gid.guid));
}

void ToProto(const absl::Status& status, v1::Error& out) {
  out.set_code(static_cast<int32_t>(status.code()));
  out.set_reason(ReasonOf(status));
  out.set_message(Printable(status.message()));
  out.set_mad_status(MadStatusOf(status));
}

v1::NodeType ToProto(NodeType type) {
  const int code = static_cast<int>(type);
  return v1::NodeType_IsValid(code) ? v1::NodeType(code) : v1::NODE_TYPE_UNSPECIFIED;
}

std::string LabelOf(const v1::Target& target, const Match& match) {
  if (!match.label.empty()) return match.label;
  switch (target.kind_case()) {
    case v1::Target::kLid:
      return absl::StrCat(target.lid());
    case v1::Target::kGuid:
      return ToString(Guid{target.guid()});
    case v1::Target::kGid:
      return ToString(FromProto(target.gid()));
    default:
      return Printable(target.text());
  }
}

}  // namespace ibfab
