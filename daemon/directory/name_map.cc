#include "daemon/directory/name_map.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/text.h"

namespace ibfab {

absl::StatusOr<NameMap> ParseNameMap(absl::string_view text) {
  NameMap names;
  for (const Line& line : ContentLines(text)) {
    const auto bad = [&](absl::string_view problem) {
      return absl::InvalidArgumentError(
          absl::StrCat("line ", line.number, ": ", problem, " in ", Quoted(line.text)));
    };
    const absl::string_view word = line.text.substr(0, line.text.find_first_of(" \t\""));
    const std::optional<uint64_t> guid = ParseNumber(word);
    if (!guid) return bad("expected a GUID such as 0x0002c90300080e84");

    absl::string_view name = absl::StripLeadingAsciiWhitespace(line.text.substr(word.size()));
    if (absl::ConsumePrefix(&name, "\"")) {
      const size_t end = name.find('"');
      if (end == absl::string_view::npos) return bad("no closing quote");
      name = name.substr(0, end);
    } else {
      name = absl::StripTrailingAsciiWhitespace(name.substr(0, name.find('#')));
    }
    if (name.empty()) return bad("no name");
    names.try_emplace(Guid{*guid}, name);
  }
  return names;
}

}  // namespace ibfab
