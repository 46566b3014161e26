#include "daemon/directory/host_list.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/text.h"

namespace ibfab {
namespace {

constexpr size_t kMaxNameLength = 255;

struct Range {
  uint32_t first;
  uint32_t last;
  int width;
};

// Some text, then one of the numbers, if there are any.
struct Piece {
  absl::string_view text;
  std::vector<Range> numbers;
};

struct Parsed {
  std::vector<std::vector<Piece>> patterns;
  size_t count = 0;
};

std::optional<Range> ParseRange(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  const absl::string_view first = text.substr(0, text.find('-'));
  const absl::string_view last = first == text ? first : text.substr(first.size() + 1);
  Range range{.width = static_cast<int>(first.size())};
  const bool valid = absl::SimpleAtoi(first, &range.first) && absl::SimpleAtoi(last, &range.last);
  return valid && range.first <= range.last ? std::optional(range) : std::nullopt;
}

absl::StatusOr<Parsed> Parse(const absl::string_view list) {
  const auto bad = [list](absl::string_view problem) {
    return absl::InvalidArgumentError(absl::StrCat("host list ", Quoted(list), ": ", problem));
  };
  Parsed parsed;
  absl::string_view rest = list;
  do {
    std::vector<Piece>& pattern = parsed.patterns.emplace_back();
    rest = absl::StripAsciiWhitespace(rest);
    size_t count = 1;
    size_t length = 0;
    while (!rest.empty() && rest.front() != ',') {
      Piece& piece = pattern.emplace_back(Piece{rest.substr(0, rest.find_first_of("[],"))});
      rest.remove_prefix(piece.text.size());
      length += piece.text.size();
      if (rest.empty() || rest.front() == ',') break;
      const size_t close = rest.find(']');
      if (rest.front() != '[' || close == absl::string_view::npos) return bad("unmatched bracket");
      size_t choices = 0;
      int width = 0;
      for (const absl::string_view text : absl::StrSplit(rest.substr(1, close - 1), ',')) {
        const std::optional<Range> range = ParseRange(text);
        if (!range) return bad(Quoted(text) + " is not a number or a rising range");
        piece.numbers.push_back(*range);
        choices += size_t{range->last} - range->first + 1;
        width = std::max(width, range->width);
      }
      count = std::min(count * std::min(choices, kMaxHostListNames + 1), kMaxHostListNames + 1);
      length += width;
      rest.remove_prefix(close + 1);
    }
    if (pattern.empty()) return bad("a name is empty");
    if (length > kMaxNameLength) return bad("a name is too long");
    parsed.count += count;
    if (parsed.count > kMaxHostListNames) {
      return bad(absl::StrCat("more than ", kMaxHostListNames, " names"));
    }
  } while (absl::ConsumePrefix(&rest, ","));
  return parsed;
}

void AppendNames(const std::string& start, absl::Span<const Piece> pieces,
                 std::vector<std::string>& names) {
  if (pieces.empty() || pieces[0].numbers.empty()) {
    names.push_back(absl::StrCat(start, pieces.empty() ? "" : pieces[0].text));
    return;
  }
  for (const Range& range : pieces[0].numbers) {
    for (uint64_t number = range.first; number <= range.last; ++number) {
      AppendNames(absl::StrFormat("%s%s%0*d", start, pieces[0].text, range.width, number),
                  pieces.subspan(1), names);
    }
  }
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ExpandHostList(absl::string_view list) {
  const absl::StatusOr<Parsed> parsed = Parse(list);
  if (!parsed.ok()) return parsed.status();
  std::vector<std::string> names;
  for (const std::vector<Piece>& pattern : parsed->patterns) AppendNames("", pattern, names);
  return names;
}

absl::StatusOr<size_t> CountHostList(absl::string_view list) {
  const absl::StatusOr<Parsed> parsed = Parse(list);
  if (!parsed.ok()) return parsed.status();
  return parsed->count;
}

}  // namespace ibfab
