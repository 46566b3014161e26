// Key files: the input is read as each kind of them.

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/options/secrets.h"
#include "daemon/cr/settings.h"
#include "tests/fuzz/fuzz.h"

namespace ibfab {
namespace {

// Stands for a key wherever the fuzzer leaves it whole.
constexpr absl::string_view kSecret = "5ec2e7c0ffee";

void RequireDiscreet(const absl::Status& status) {
  RequirePrintable(status.message());
  Require(!absl::StrContains(status.message(), kSecret), "an error quotes no key");
}

void Run(absl::string_view text) {
  RequireDiscreet(ParseKeyFile(text).status());
  const auto guids = ParseGuidToLid(text);
  RequireDiscreet(guids.status());
  if (guids.ok()) {
    for (const auto& [lid, guid] : *guids) Require(IsUnicastLid(Raw(lid)), "a LID is unicast");
  }

  const int file = memfd_create("key", MFD_CLOEXEC);
  Require(fchmod(file, 0600) == 0 && write(file, text.data(), text.size()) == std::ssize(text),
          "the input is in a private file");
  RequireDiscreet(ReadKeyFile(absl::StrCat("/proc/self/fd/", file)).status());
  close(file);
}

}  // namespace
}  // namespace ibfab

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ibfab::Run(ibfab::FuzzInput(data, size).rest());
  return 0;
}
