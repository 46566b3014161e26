#include "daemon/cr/write.h"

#include <algorithm>

#include "absl/strings/str_format.h"

namespace ibfab {
namespace {

template <typename... Arguments>
absl::Status Invalid(const absl::FormatSpec<Arguments...>& format, const Arguments&... arguments) {
  return absl::InvalidArgumentError(absl::StrFormat(format, arguments...));
}

}  // namespace

absl::Status CrWrite::Validate(size_t devices) const {
  if (devices * addresses.size() > kMaxBatchWriteDwords) {
    return Invalid("%d dwords for each of %d devices, but the limit is %d in all", addresses.size(),
                   devices, kMaxBatchWriteDwords);
  }
  if (take_semaphore) {
    if (!values.empty() || reads_first() || verify || repeatable) {
      return Invalid("a semaphore is taken alone and once: with no values, mask or checks");
    }
    if (!MayBeSemaphore(addresses[0])) return Invalid("%#x is no known semaphore", addresses[0]);
    return absl::OkStatus();
  }
  if (mask == 0U) return Invalid("a mask of 0 would change nothing");
  for (const uint32_t value : values) {
    if (mask && (value & ~*mask) != 0) {
      return Invalid("the value %#x has bits outside the mask %#x", value, *mask);
    }
  }
  if (!expected_values.empty() && expected_values.size() != values.size()) {
    return Invalid("%d values to write, but %d to expect", values.size(), expected_values.size());
  }
  if (reads_first() || verify) {
    std::vector<uint32_t> sorted = addresses;
    std::ranges::sort(sorted);
    if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end()) {
      return Invalid("%#x is written twice, so it cannot be masked or compared", *twice);
    }
  }
  return absl::OkStatus();
}

absl::string_view ToString(WriteOutcome outcome) {
  switch (outcome) {
    case WriteOutcome::kNotSent:
      return "not_sent";
    case WriteOutcome::kPlanned:
      return "planned";
    case WriteOutcome::kDone:
      return "done";
    case WriteOutcome::kRejected:
      return "rejected";
    case WriteOutcome::kPartial:
      return "partial";
    case WriteOutcome::kUnknown:
      break;
  }
  return "unknown";
}

}  // namespace ibfab
