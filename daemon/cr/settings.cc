#include "daemon/cr/settings.h"

#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/text.h"

namespace ibfab {
namespace {

absl::Status BadLine(const Line& line, absl::string_view problem) {
  return absl::InvalidArgumentError(absl::StrCat("line ", line.number, ": ", problem));
}

// Empty if one of the line's words is not a number.
std::vector<uint64_t> Numbers(const Line& line) {
  std::vector<uint64_t> numbers;
  const absl::string_view text = line.text.substr(0, line.text.find('#'));
  for (absl::string_view word : absl::StrSplit(text, absl::ByAnyChar(" \t"), absl::SkipEmpty())) {
    const std::optional<uint64_t> number = ParseNumber(word);
    if (!number) return {};
    numbers.push_back(*number);
  }
  return numbers;
}

}  // namespace

absl::StatusOr<KeyFile> ParseKeyFile(absl::string_view text) {
  KeyFile keys;
  for (const Line& line : ContentLines(text)) {
    const std::vector<uint64_t> numbers = Numbers(line);
    if (numbers.size() != 2) return BadLine(line, "expected a GUID and a key, each as 0x...");
    const DeviceKey key{numbers[1]};
    if (keys.emplace(Guid{numbers[0]}, key).first->second != key) {
      return BadLine(line, "an earlier line has another key for this GUID");
    }
  }
  return keys;
}

absl::StatusOr<std::map<Lid, Guid>> ParseGuidToLid(absl::string_view text) {
  constexpr uint64_t kMostLidsOfAPort = 128;
  std::map<Lid, Guid> guids;
  for (const Line& line : ContentLines(text)) {
    const std::vector<uint64_t> numbers = Numbers(line);
    if (numbers.size() != 3 || !IsUnicastLid(numbers[1]) || !IsUnicastLid(numbers[2]) ||
        numbers[2] - numbers[1] >= kMostLidsOfAPort) {
      return BadLine(line, "expected a GUID, its first LID and its last LID, each as 0x...");
    }
    for (uint64_t lid = numbers[1]; lid <= numbers[2]; ++lid) guids[Lid(lid)] = Guid{numbers[0]};
  }
  return guids;
}

}  // namespace ibfab
