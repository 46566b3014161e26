#include "tests/lab/control.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "tests/lab/commands.h"

namespace ibfab::lab {
namespace {

// A request is its arguments with NULs between; a reply is the exit status's digit and the text.
constexpr absl::string_view kSeparator("\0", 1);

// A socket that `call`, which is bind or connect, has tied to the lab's address; or -1.
int ControlSocket(int (*call)(int, const sockaddr*, socklen_t), const Path& folder) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  const std::string path = folder / "control";
  if (path.copy(address.sun_path, sizeof(address.sun_path)) == sizeof(address.sun_path)) {
    errno = ENAMETOOLONG;
    return -1;
  }
  const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  return call(fd, reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0 ? fd : -1;
}

void SendAll(int fd, const std::string& text) {
  send(fd, text.data(), text.size(), MSG_NOSIGNAL);
  shutdown(fd, SHUT_WR);
}

std::string ReceiveAll(int fd) {
  std::string text;
  char buffer[1 << 14];
  for (ssize_t size = 0; (size = read(fd, buffer, sizeof(buffer))) > 0;) text.append(buffer, size);
  return text;
}

}  // namespace

absl::Status StartControl(Lab& lab, std::mutex& mutex) {
  const int listener = ControlSocket(bind, lab.folder());
  if (listener < 0 || listen(listener, SOMAXCONN) != 0) {
    return SystemError(absl::StrCat("cannot make a socket in ", lab.folder().string()));
  }
  std::thread([&lab, &mutex, listener] {
    while (true) {
      const int fd = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
      if (fd < 0) continue;
      const std::vector<std::string> arguments = absl::StrSplit(ReceiveAll(fd), kSeparator);
      std::unique_lock lock(mutex);
      const Outcome outcome = Execute(lab, arguments);
      lock.unlock();
      SendAll(fd, absl::StrCat(outcome.exit_status, outcome.text));
      close(fd);
    }
  }).detach();
  return absl::OkStatus();
}

Outcome CallControl(const Path& folder, const std::vector<std::string>& arguments) {
  const int fd = ControlSocket(connect, folder);
  std::string reply;
  if (fd >= 0) {
    SendAll(fd, absl::StrJoin(arguments, kSeparator));
    reply = ReceiveAll(fd);
    close(fd);
  }
  if (reply.empty()) return {1, absl::StrCat("the lab in ", folder.string(), " has ended\n")};
  return {reply[0] - '0', reply.substr(1)};
}

}  // namespace ibfab::lab
