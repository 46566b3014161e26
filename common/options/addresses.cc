#include "common/options/addresses.h"

#include <sys/un.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/options/values.h"
#include "common/text.h"

namespace ibfab {

std::optional<std::string> UserSocket() {
  const std::string runtime = Environment("XDG_RUNTIME_DIR");
  if (geteuid() == 0 || runtime.empty()) return std::nullopt;
  return absl::StrCat(runtime, "/ibfab/", kSocketName);
}

absl::StatusOr<std::string> ParseUnixAddress(absl::string_view text) {
  absl::string_view given = text;
  if (!absl::ConsumePrefix(&given, "unix:") || given.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(Quoted(text), " is not of the form unix:PATH"));
  }
  if (absl::StartsWith(given, "///")) given.remove_prefix(2);
  std::error_code no_working_directory;
  std::string path = std::filesystem::absolute(std::string(given), no_working_directory);
  constexpr size_t kLongest = sizeof(sockaddr_un::sun_path) - 1;
  if (path.empty() || path.size() > kLongest) {
    return absl::InvalidArgumentError(
        absl::StrCat(Quoted(text), ": a socket's absolute path has at most ", kLongest, " bytes"));
  }
  return path;
}

absl::StatusOr<TcpAddress> ParseTcpAddress(absl::string_view text) {
  if (const size_t colon = text.rfind(':'); colon != absl::string_view::npos) {
    absl::string_view host = text.substr(0, colon);
    const bool bracketed = absl::ConsumePrefix(&host, "[") && absl::ConsumeSuffix(&host, "]");
    const auto port = ParseInRange(text.substr(colon + 1), 1, 65535);
    if (port.ok() && !host.empty() && (bracketed || !absl::StrContains(host, ':'))) {
      return TcpAddress{std::string(host), static_cast<uint16_t>(*port)};
    }
  }
  return absl::InvalidArgumentError(absl::StrCat(Quoted(text), " is not of the form HOST:PORT"));
}

std::string Environment(const char* name) {
  return std::string(absl::NullSafeStringView(std::getenv(name)));
}

}  // namespace ibfab
