#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/options/options.h"
#include "ibfab/v1/cr.pb.h"

// The arguments of the CR-space commands. Every error is bad usage.

namespace ibfab::cli {

using CrRanges = google::protobuf::RepeatedPtrField<v1::CrRange>;

// 32-bit numbers with commas between them. `what` names one of them in an error.
absl::StatusOr<std::vector<uint32_t>> ParseDwords(absl::string_view text, absl::string_view what);

// "ADDRESS[,ADDRESS...]", or "@FILE" with an address and perhaps a count on each line. `count` is
// for the addresses that have none.
absl::Status AddRanges(const std::string& word, uint32_t count, CrRanges& ranges);

void AddCarrierOption(Options& options, v1::CrCarrier& carrier);

}  // namespace ibfab::cli
