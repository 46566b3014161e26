#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/string_view.h"
#include "common/text.h"

// Each NAME_fuzz.cc defines this. It aborts if the input shows a fault.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace ibfab {

inline void Require(bool condition, const char* promise) {
  if (condition) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

inline void RequirePrintable(absl::string_view text) {
  Require(Printable(text) == text, "text for people is safe to print");
}

// Hands out a fuzzer's bytes, and zeros once they are used up.
class FuzzInput {
 public:
  FuzzInput(const uint8_t* data, size_t size) : rest_(reinterpret_cast<const char*>(data), size) {}

  bool empty() const { return rest_.empty(); }
  absl::string_view rest() const { return rest_; }

  absl::string_view Take(size_t count) {
    const absl::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  uint8_t Byte() { return empty() ? 0 : Take(1)[0]; }

  void Fill(auto&& bytes) { std::ranges::copy(Take(bytes.size()), bytes.begin()); }

 private:
  absl::string_view rest_;
};

}  // namespace ibfab
