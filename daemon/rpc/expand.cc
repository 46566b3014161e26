#include "daemon/rpc/expand.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "daemon/rpc/convert.h"

namespace ibfab::rpc {

absl::StatusOr<std::vector<Match>> ExpandTargets(
    const google::protobuf::RepeatedPtrField<v1::Target>& targets, const NodeMap* nodes) {
  size_t breadth = 0;
  std::vector<Match> matches;
  matches.reserve(std::min<size_t>(targets.size(), kMaxExpandedTargets));
  for (const v1::Target& given : targets) {
    const absl::StatusOr<Target> target = FromProto(given, breadth);
    if (!target.ok()) return target.status();
    Expand(*target, nodes, [&](Match& match) {
      match.label = LabelOf(given, match);
      if (matches.size() <= kMaxExpandedTargets) matches.push_back(std::move(match));
    });
    if (matches.size() > kMaxExpandedTargets) {
      return absl::InvalidArgumentError(
          absl::StrCat("the targets stand for more than ", kMaxExpandedTargets, " ports"));
    }
  }
  return matches;
}

}  // namespace ibfab::rpc
