// Node-name maps: the input is the file.

#include "absl/strings/str_replace.h"
#include "daemon/directory/name_map.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ibfab;
  const absl::string_view text = FuzzInput(data, size).rest();
  const absl::StatusOr<NameMap> names = ParseNameMap(text);
  const absl::StatusOr<NameMap> from_windows =
      ParseNameMap(absl::StrReplaceAll(text, {{"\n", " \r\n\r\n"}}));
  Require(names.ok() == from_windows.ok() && (!names.ok() || *names == *from_windows),
          "line ends and blank lines do not matter");
  RequirePrintable(names.status().message());
  return 0;
}
