#include "common/options/secrets.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/text.h"

namespace ibfab {

absl::StatusOr<std::string> ReadSecretFile(const std::string& path) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0) return absl::ErrnoToStatus(errno, Printable(path));
  const bool own_group =
      file.st_gid == getegid() || group_member(file.st_gid) != 0 || file.st_gid == 0;
  const mode_t forbidden = S_IROTH | S_IWOTH | S_IWGRP | (own_group ? 0 : S_IRGRP);
  if ((file.st_mode & forbidden) != 0) {
    return absl::PermissionDeniedError(absl::StrFormat(
        "%s holds a key, but others can read or change it (mode %04o); use chmod 600",
        Printable(path), file.st_mode & 07777));
  }
  return ReadTextFile(path);
}

absl::StatusOr<uint64_t> ReadKeyFile(const std::string& path) {
  const auto text = ReadSecretFile(path);
  if (!text.ok()) return text.status();
  if (const std::vector<Line> lines = ContentLines(*text); lines.size() == 1) {
    const absl::string_view number = lines[0].text.substr(0, lines[0].text.find('#'));
    if (const auto key = ParseNumber(absl::StripAsciiWhitespace(number))) return *key;
  }
  return absl::InvalidArgumentError(absl::StrCat(
      Printable(path), " must hold one 64-bit number, in decimal or in hexadecimal after 0x"));
}

}  // namespace ibfab
