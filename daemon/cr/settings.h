#pragma once

#include <cstdint>
#include <map>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/ids.h"

namespace ibfab {

// The kind of MAD that carries a CR-space access.
enum class Carrier : uint8_t { kClass0a, kClass09, kSmp };

enum class DeviceKey : uint64_t {};  // A secret: a vendor key or an M_Key.

using KeyFile = std::map<Guid, DeviceKey>;

struct KeyRing {
  DeviceKey common{};  // For a port that the file does not list.
  KeyFile by_guid;
};

struct CrKeys {
  KeyRing vendor;
  KeyRing management;
  // Finds the key for a plain LID while the SA cannot say whose it is.
  std::map<Lid, Guid> guid_by_lid;
};

// These read the files of a subnet manager. Errors name the line and never quote it.
absl::StatusOr<KeyFile> ParseKeyFile(absl::string_view text);                // "GUID KEY"
absl::StatusOr<std::map<Lid, Guid>> ParseGuidToLid(absl::string_view text);  // "GUID FIRST LAST"

}  // namespace ibfab
