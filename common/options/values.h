#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/time.h"

// Values as people write them in options and settings. Errors quote the text and say what fits.

namespace ibfab {

// Decimal, or hexadecimal after "0x".
absl::StatusOr<uint64_t> ParseInRange(absl::string_view text, uint64_t min, uint64_t max);

// "250ms", "1.5s", "1h30m" or "7d". A bare number means seconds. At most ten years.
absl::StatusOr<Duration> ParseDuration(absl::string_view text);

// In the form that ParseDuration() reads.
std::string FormatDuration(Duration duration);

absl::Status ParseValue(absl::string_view text, std::string* out);
absl::Status ParseValue(absl::string_view text, bool* out);
absl::Status ParseValue(absl::string_view text, Duration* out);
absl::Status ParseValue(absl::string_view text, double* out);  // Finite and not negative.

template <typename T>
absl::Status Store(const absl::StatusOr<T>& value, auto* out) {
  if (value.ok()) *out = *value;
  return value.status();
}

// From 0 to the largest value of the type.
template <std::integral T>
absl::Status ParseValue(absl::string_view text, T* out) {
  return Store(ParseInRange(text, 0, std::numeric_limits<T>::max()), out);
}

template <typename T>
absl::Status ParseValue(absl::string_view text, std::optional<T>* out) {
  return ParseValue(text, &out->emplace());
}

// Appends.
template <typename T>
absl::Status ParseValue(absl::string_view text, std::vector<T>* out) {
  return ParseValue(text, &out->emplace_back());
}

}  // namespace ibfab
