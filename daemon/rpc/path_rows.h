#pragma once

#include <span>

#include "absl/functional/function_ref.h"
#include "daemon/paths/batch.h"
#include "ibfab/v1/paths.pb.h"

namespace ibfab::rpc {

// The most paths in one PathRow, which keeps any response small enough for a default client.
inline constexpr size_t kMaxRowPart = 16384;

// Encodes one source's `items`, which are part of `batch`. `next_part` gives an empty row each time
// one is needed.
void EncodeRow(const PathBatch& batch, std::span<const PathBatch::Item> items, uint32_t source,
               absl::FunctionRef<v1::PathRow*()> next_part);

}  // namespace ibfab::rpc
