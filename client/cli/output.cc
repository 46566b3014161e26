#include "client/cli/output.h"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "common/text.h"

namespace ibfab::cli {

void Output::Print(absl::string_view text) {
  FlushIfFull();
  buffer_.append(text.data(), text.size());
}

JsonLine Output::Json() {
  FlushIfFull();
  return JsonLine(&buffer_);
}

void Output::FlushIfFull() {
  if (buffer_.size() >= 60 << 10) Flush();
}

void Output::Flush() {
  for (absl::string_view rest = buffer_; !rest.empty();) {
    const ssize_t written = write(fd_, rest.data(), rest.size());
    if (written >= 0) {
      rest.remove_prefix(written);
    } else if (errno == EPIPE) {
      _exit(128 + SIGPIPE);
    } else if (errno != EINTR) {
      Warn(absl::StrCat("cannot write the output: ", std::strerror(errno)));
      _exit(1);
    }
  }
  buffer_.clear();
}

void Warn(absl::string_view message) {
  std::fprintf(stderr, "ibfab: %s\n", Printable(message).c_str());
}

}  // namespace ibfab::cli
