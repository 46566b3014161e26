#include "common/text.h"

#include <array>
#include <bit>
#include <cerrno>
#include <charconv>
#include <cstdio>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace ibfab {
namespace {

constexpr absl::string_view kByteOrderMark = "\xef\xbb\xbf";

bool IsHarmless(char32_t code) {
  const bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
  const bool layout = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return !control && !layout && !surrogate && code <= 0x10ffff;
}

// The length of the harmless character that `text` starts with, or 0.
size_t HarmlessPrefix(absl::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return IsHarmless(lead) ? 1 : 0;
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7f >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  constexpr std::array<char32_t, 5> kSmallest = {0, 0, 0x80, 0x800, 0x10000};
  return code >= kSmallest[length] && IsHarmless(code) ? length : 0;
}

absl::StatusOr<std::string> ReadText(FILE* file, const std::string& name) {
  std::string text;
  std::array<char, 1 << 16> buffer;
  while (const size_t count = std::fread(buffer.data(), 1, buffer.size(), file)) {
    text.append(buffer.data(), count);
    if (text.size() > kMaxTextFileBytes) {
      return absl::InvalidArgumentError(
          absl::StrCat(name, ": larger than ", kMaxTextFileBytes >> 20, " MiB"));
    }
  }
  if (std::ferror(file) != 0) return absl::ErrnoToStatus(errno, name);
  if (absl::StrContains(text, '\0')) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, ": contains NUL bytes, as UTF-16 does; save it as UTF-8"));
  }
  if (absl::StartsWith(text, kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

}  // namespace

absl::StatusOr<std::string> ReadTextFile(const std::string& path) {
  const std::string name = Printable(path);
  FILE* file = std::fopen(path.c_str(), "re");
  if (file == nullptr) return absl::ErrnoToStatus(errno, name);
  const absl::Cleanup close = [file] { std::fclose(file); };
  return ReadText(file, name);
}

absl::StatusOr<std::string> ReadTextInput(const std::string& path) {
  return path == "-" ? ReadText(stdin, "standard input") : ReadTextFile(path);
}

std::vector<Line> ContentLines(absl::string_view text) {
  std::vector<Line> lines;
  for (int number = 1; !text.empty(); ++number) {
    absl::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    absl::ConsumePrefix(&text, "\r");
    absl::ConsumePrefix(&text, "\n");
    absl::ConsumePrefix(&line, kByteOrderMark);  // Joined files have one each.
    line = absl::StripAsciiWhitespace(line);
    if (!line.empty() && line.front() != '#') lines.push_back({number, line});
  }
  return lines;
}

std::optional<uint64_t> ParseNumber(absl::string_view text) {
  const bool hex = absl::ConsumePrefix(&text, "0x") || absl::ConsumePrefix(&text, "0X");
  uint64_t value = 0;
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, value, hex ? 16 : 10);
  if (error != std::errc() || end != last) return std::nullopt;
  return value;
}

std::string Printable(absl::string_view text) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    if (const size_t length = HarmlessPrefix(text)) {
      out.append(text.data(), length);
      text.remove_prefix(length);
    } else {
      absl::StrAppend(&out, "\\x", absl::Hex(static_cast<uint8_t>(text[0]), absl::kZeroPad2));
      text.remove_prefix(1);
    }
  }
  return out;
}

std::string Quoted(absl::string_view text) {
  constexpr size_t kLongest = 100;
  return absl::StrCat("\"", Printable(text.substr(0, kLongest)),
                      text.size() > kLongest ? "...\"" : "\"");
}

}  // namespace ibfab
