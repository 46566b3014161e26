#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace ibfab {

// Like ReadTextFile(), but refuses a file that others can read or write. Its group may read it only
// if that is one of this process's groups, or root's. No error quotes the contents.
absl::StatusOr<std::string> ReadSecretFile(const std::string& path);

// A secret file that holds one 64-bit key, in decimal or in hexadecimal after "0x".
absl::StatusOr<uint64_t> ReadKeyFile(const std::string& path);

}  // namespace ibfab
