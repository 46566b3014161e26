#include "common/error.h"

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace ibfab {
namespace {

constexpr absl::string_view kReasonKey = "ibfab/reason";
constexpr absl::string_view kMadStatusKey = "ibfab/mad_status";

}  // namespace

absl::Status Fail(Reason reason, absl::string_view message, uint16_t mad_status) {
  absl::Status status(reason.code, message);
  status.SetPayload(kReasonKey, absl::Cord(reason.name));
  if (mad_status != 0) status.SetPayload(kMadStatusKey, absl::Cord(absl::StrCat(mad_status)));
  return status;
}

std::string ReasonOf(const absl::Status& status) {
  if (const auto reason = status.GetPayload(kReasonKey)) return std::string(*reason);
  return absl::AsciiStrToLower(absl::StatusCodeToString(status.code()));
}

bool Is(const absl::Status& status, Reason reason) {
  return status.code() == reason.code && ReasonOf(status) == reason.name;
}

uint16_t MadStatusOf(const absl::Status& status) {
  const auto text = status.GetPayload(kMadStatusKey);
  uint32_t value = 0;
  return text && absl::SimpleAtoi(std::string(*text), &value) ? value : 0;
}

}  // namespace ibfab
