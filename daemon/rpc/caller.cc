#include "daemon/rpc/caller.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"

namespace ibfab::rpc {

absl::string_view ToString(Role role) {
  constexpr std::array<absl::string_view, 4> kNames = {"none", "reader", "operator", "admin"};
  return kNames[static_cast<size_t>(role)];
}

std::string ToString(const Caller& caller) {
  if (caller.uid) return absl::StrCat("uid ", *caller.uid, " (pid ", caller.pid.value_or(0), ")");
  if (caller.identities.empty()) return "an expired or nameless certificate";
  return absl::StrCat("certificate ", Quoted(absl::StrJoin(caller.identities, ", ")));
}

}  // namespace ibfab::rpc
