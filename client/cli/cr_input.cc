#include "client/cli/cr_input.h"

#include <limits>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/text.h"

namespace ibfab::cli {
namespace {

absl::Status Within(absl::string_view where, const absl::Status& problem) {
  return absl::InvalidArgumentError(absl::StrCat(where, ": ", problem.message()));
}

absl::StatusOr<uint32_t> ParseDword(absl::string_view text, absl::string_view what) {
  // Elsewhere a leading zero means octal or padded hexadecimal, and a misread could do harm.
  if (text.size() > 1 && text[0] == '0' && absl::ascii_isdigit(text[1])) {
    return absl::InvalidArgumentError(absl::StrCat(
        what, " ", Quoted(text), " is ambiguous: put 0x before it, or drop its leading zeros"));
  }
  const auto number = ParseInRange(text, 0, std::numeric_limits<uint32_t>::max());
  if (!number.ok()) return Within(what, number.status());
  return static_cast<uint32_t>(*number);
}

void AddRange(uint32_t address, uint32_t count, CrRanges& ranges) {
  v1::CrRange& range = *ranges.Add();
  range.set_address(address);
  range.set_count(count);
}

absl::Status AddLine(absl::string_view line, uint32_t count, CrRanges& ranges) {
  line = line.substr(0, std::min(line.find(" #"), line.find("\t#")));
  const std::vector<absl::string_view> fields =
      absl::StrSplit(line, absl::ByAnyChar(" \t,;\""), absl::SkipEmpty());
  const bool heading =
      ranges.empty() && !fields.empty() && absl::StartsWithIgnoreCase(fields[0], "addr");
  if (fields.empty() || heading) return absl::OkStatus();
  if (line.find_first_of(",;") < static_cast<size_t>(fields[0].data() - line.data())) {
    return absl::InvalidArgumentError("the address is empty");
  }
  if (fields.size() > 2) {
    return absl::InvalidArgumentError("expected an address and a number of dwords, and no more");
  }
  const auto address = ParseDword(fields[0], "address");
  if (!address.ok()) return address.status();
  const auto dwords = fields.size() == 2 ? ParseDword(fields[1], "count") : count;
  if (!dwords.ok()) return dwords.status();
  if (*dwords == 0) return absl::InvalidArgumentError("the count is 0");
  AddRange(*address, *dwords, ranges);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<uint32_t>> ParseDwords(absl::string_view text, absl::string_view what) {
  std::vector<uint32_t> dwords;
  for (const absl::string_view part : absl::StrSplit(text, ',')) {
    const auto dword = ParseDword(absl::StripAsciiWhitespace(part), what);
    if (!dword.ok()) return dword.status();
    dwords.push_back(*dword);
  }
  return dwords;
}

absl::Status AddRanges(const std::string& word, uint32_t count, CrRanges& ranges) {
  if (count == 0) return absl::InvalidArgumentError("--count must be at least 1");
  if (!absl::StartsWith(word, "@")) {
    const auto addresses = ParseDwords(word, "address");
    if (!addresses.ok()) return addresses.status();
    for (const uint32_t address : *addresses) AddRange(address, count, ranges);
    return absl::OkStatus();
  }
  const std::string path = word.substr(1);
  const auto text = ReadTextInput(path);
  if (!text.ok()) return absl::InvalidArgumentError(text.status().message());
  for (const Line& line : ContentLines(*text)) {
    if (const absl::Status status = AddLine(line.text, count, ranges); !status.ok()) {
      return Within(absl::StrCat(Printable(path), ": line ", line.number), status);
    }
  }
  if (ranges.empty()) return absl::InvalidArgumentError(Quoted(word) + " names no address");
  return absl::OkStatus();
}

void AddCarrierOption(Options& options, v1::CrCarrier& carrier) {
  options.Custom("carrier", "KIND", "The MADs to use: class 0x0a (the default), class 0x09, or smp",
                 [&carrier](absl::string_view text) {
                   if (absl::EqualsIgnoreCase(text, "smp")) {
                     carrier = v1::CR_CARRIER_SMP;
                   } else if (ParseNumber(text) == 0x0aU) {
                     carrier = v1::CR_CARRIER_CLASS_0A;
                   } else if (ParseNumber(text) == 0x09U) {
                     carrier = v1::CR_CARRIER_CLASS_09;
                   } else {
                     return absl::InvalidArgumentError(Quoted(text) + " is not 0x0a, 0x09 or smp");
                   }
                   return absl::OkStatus();
                 });
}

}  // namespace ibfab::cli
