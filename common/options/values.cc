#include "common/options/values.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "common/text.h"

namespace ibfab {

absl::StatusOr<uint64_t> ParseInRange(absl::string_view text, uint64_t min, uint64_t max) {
  const auto number = ParseNumber(absl::StripAsciiWhitespace(text));
  if (number && *number >= min && *number <= max) return *number;
  return absl::InvalidArgumentError(
      absl::StrCat(Quoted(text), " is not a whole number from ", min, " to ", max));
}

absl::StatusOr<Duration> ParseDuration(absl::string_view text) {
  const std::string plain = absl::AsciiStrToLower(absl::StrReplaceAll(text, {{" ", ""}}));
  absl::string_view number = plain;
  const absl::Duration unit =
      absl::ConsumeSuffix(&number, "d") ? absl::Hours(24) : absl::Seconds(1);
  absl::Duration duration;
  bool parsed = true;
  if (double count = 0; absl::SimpleAtod(number, &count)) {
    duration = unit * count;
  } else {
    parsed = absl::ParseDuration(plain, &duration);
  }
  if (!parsed || duration < absl::ZeroDuration() || duration > absl::Hours(10 * 365 * 24)) {
    return absl::InvalidArgumentError(absl::StrCat(
        Quoted(text), " is not a time of up to ten years, such as 250ms, 10s, 5m, 1h or 7d"));
  }
  return absl::ToChronoNanoseconds(duration);
}

std::string FormatDuration(Duration duration) {
  return absl::FormatDuration(absl::FromChrono(duration));
}

absl::Status ParseValue(absl::string_view text, std::string* out) {
  *out = std::string(text);
  return absl::OkStatus();
}

absl::Status ParseValue(absl::string_view text, bool* out) {
  if (absl::SimpleAtob(text, out)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(Quoted(text), " is neither true nor false"));
}

absl::Status ParseValue(absl::string_view text, Duration* out) {
  return Store(ParseDuration(text), out);
}

absl::Status ParseValue(absl::string_view text, double* out) {
  if (absl::SimpleAtod(text, out) && std::isfinite(*out) && *out >= 0) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(Quoted(text), " is not a number of 0 or more"));
}

}  // namespace ibfab
