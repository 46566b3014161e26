#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace ibfab {

inline constexpr size_t kMaxHostListNames = 65536;

// The names in a Slurm host list such as "login,dgx-[01-08,12]-ib[0-1]", in order.
absl::StatusOr<std::vector<std::string>> ExpandHostList(absl::string_view list);

// How many there are, without making them.
absl::StatusOr<size_t> CountHostList(absl::string_view list);

}  // namespace ibfab
