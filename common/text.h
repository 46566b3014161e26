#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace ibfab {

// The largest file that a user may hand us.
inline constexpr size_t kMaxTextFileBytes = 64 << 20;

// The file's contents without a UTF-8 byte-order mark. Errors name the path. A NUL byte is refused,
// as it means UTF-16 or a file that is not text.
absl::StatusOr<std::string> ReadTextFile(const std::string& path);

// The same, where "-" stands for standard input.
absl::StatusOr<std::string> ReadTextInput(const std::string& path);

struct Line {
  int number;  // From 1.
  absl::string_view text;
};

// The lines that say something, trimmed: no blank lines and none that start with '#'. Lines may end
// in LF, CRLF or CR. The result points into `text`.
std::vector<Line> ContentLines(absl::string_view text);

// A decimal number, or a hexadecimal one after "0x". No sign; leading zeros do not mean octal.
std::optional<uint64_t> ParseNumber(absl::string_view text);

// `text` as valid UTF-8 that is safe in a terminal, a log or a proto string: control characters,
// text-direction overrides and invalid bytes become \xNN.
std::string Printable(absl::string_view text);

// Printable, shortened if long, and in double quotes: for naming a user's input in a message.
std::string Quoted(absl::string_view text);

}  // namespace ibfab
