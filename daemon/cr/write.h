#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "daemon/cr/chips.h"
#include "daemon/cr/link.h"

namespace ibfab {

// Why a whole batch is refused.
inline constexpr Reason kWritesDisabled{"writes_disabled", absl::StatusCode::kFailedPrecondition};
inline constexpr Reason kMixedChips{"mixed_chips", absl::StatusCode::kFailedPrecondition};

// Why a device is not written.
inline constexpr Reason kOtherChip{"other_chip", absl::StatusCode::kFailedPrecondition};
inline constexpr Reason kWrongDevice{"wrong_device", absl::StatusCode::kFailedPrecondition};
inline constexpr Reason kUnconfirmed{"unconfirmed_device", absl::StatusCode::kUnavailable};
inline constexpr Reason kUnexpectedValue{"unexpected_value", absl::StatusCode::kFailedPrecondition};

// What went wrong once a write had left.
inline constexpr Reason kOutcomeUnknown{"outcome_unknown", absl::StatusCode::kUnknown};
inline constexpr Reason kVerifyFailed{"verify_failed", absl::StatusCode::kDataLoss};
inline constexpr Reason kStoppedAnswering{"stopped_answering", absl::StatusCode::kUnavailable};

inline constexpr size_t kMaxWriteDwords = 4096;          // For each device.
inline constexpr size_t kMaxBatchWriteDwords = 1 << 21;  // For all together.

// What to do to each device. The fields are those of WriteCrRequest.
struct CrWrite {
  // INVALID_ARGUMENT if the fields contradict each other, or are too much for so many devices.
  absl::Status Validate(size_t devices) const;

  bool reads_first() const { return mask || !expected_values.empty(); }

  Carrier carrier{};
  std::vector<uint32_t> addresses;  // From ListAddresses.
  std::vector<uint32_t> values;     // One for each address, unless `take_semaphore`.
  bool take_semaphore = false;      // Read the one address instead.
  std::optional<uint32_t> mask;
  std::vector<uint32_t> expected_values;
  bool verify = false;
  bool repeatable = false;
  std::optional<HardwareId> chip;
  absl::flat_hash_set<Guid> expected_guids;
  bool dry_run = false;
  Terms terms;
};

// As CrOutcome in the API.
enum class WriteOutcome : uint8_t { kNotSent = 1, kPlanned, kDone, kRejected, kPartial, kUnknown };

// The word in the audit log.
absl::string_view ToString(WriteOutcome outcome);

struct CrWriteResult {
  absl::Status status;
  WriteOutcome outcome = WriteOutcome::kNotSent;
  size_t dwords_written = 0;
  std::optional<Chip> chip;
  std::vector<uint32_t> old_values;
  Lid same_as{};
  Guid node_guid{};  // As the device itself gave it.
};

}  // namespace ibfab
