#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/ids.h"

namespace ibfab {

// Names that an admin gave to node GUIDs.
using NameMap = std::map<Guid, std::string>;

// Reads the node-name-map format of infiniband-diags: a GUID and a name, in quotes or not, on each
// line, with # comments. As there, a GUID's first entry counts. Errors name the line.
absl::StatusOr<NameMap> ParseNameMap(absl::string_view text);

}  // namespace ibfab
