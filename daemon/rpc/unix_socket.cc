#include "daemon/rpc/unix_socket.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "daemon/config/config.h"
#include "daemon/rpc/gate.h"
#include "daemon/rpc/roles.h"

namespace ibfab::rpc {
namespace {

constexpr size_t kMaxStrangers = 64;

// 0 if `fd` is not open.
ino_t InodeOf(int fd) {
  struct stat file {};
  return fstat(fd, &file) == 0 && S_ISSOCK(file.st_mode) ? file.st_ino : 0;
}

std::optional<uid_t> LoginUidOf(pid_t pid) {
  const auto text = ReadTextFile(absl::StrCat("/proc/", pid, "/loginuid"));
  uid_t uid = 0;
  if (!text.ok() || !absl::SimpleAtoi(*text, &uid) || uid == static_cast<uid_t>(-1)) return {};
  return uid;
}

std::optional<Caller> CallerOf(int fd) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  size = 0;
  getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);  // Gives the size needed.
  std::vector<gid_t> groups(size / sizeof(gid_t));
  if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0) groups.clear();
  groups.push_back(peer.gid);
  return Caller{peer.uid, LoginUidOf(peer.pid), peer.pid, std::move(groups)};
}

bool IsStale(const sockaddr_un& address) {
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  const bool refused =
      connect(probe, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
      errno == ECONNREFUSED;
  close(probe);
  return refused;
}

}  // namespace

absl::StatusOr<std::unique_ptr<UnixSocket>> UnixSocket::Listen(const std::string& path) {
  std::unique_ptr<UnixSocket> socket(new UnixSocket(path));
  if (const absl::Status status = socket->Open(); !status.ok()) {
    return absl::Status(status.code(), absl::StrCat("cannot listen on unix:", Printable(path), ": ",
                                                    status.message()));
  }
  return socket;
}

absl::Status UnixSocket::Open() {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path_.size() >= sizeof address.sun_path) return absl::InvalidArgumentError("path too long");
  path_.copy(address.sun_path, path_.size());

  std::error_code error;
  std::filesystem::create_directories(std::filesystem::path(path_).parent_path(), error);
  if (error) return absl::ErrnoToStatus(error.value(), "creating its folder (see --listen)");
  lock_ = open((path_ + ".lock").c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (lock_ < 0) return absl::ErrnoToStatus(errno, "opening its lock file (see --listen)");
  if (flock(lock_, LOCK_EX | LOCK_NB) != 0) {
    return absl::AlreadyExistsError("another ibfabd is already running there");
  }
  if (struct stat old{}; lstat(path_.c_str(), &old) == 0) {
    if (!S_ISSOCK(old.st_mode)) return absl::AlreadyExistsError("it exists and is not a socket");
    if (!IsStale(address)) return absl::AlreadyExistsError("another program is listening there");
    unlink(path_.c_str());
  }

  listener_ = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  bound_ = bind(listener_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  if (!bound_ || chmod(path_.c_str(), 0666) != 0 || listen(listener_, SOMAXCONN) != 0) {
    return absl::ErrnoToStatus(errno, "binding");
  }
  return absl::OkStatus();
}

UnixSocket::~UnixSocket() {
  Close();
  if (lock_ >= 0) close(lock_);
}

void UnixSocket::Close() {
  if (listener_ < 0) return;
  if (bound_) unlink(path_.c_str());
  shutdown(listener_, SHUT_RDWR);  // accept() then fails with EINVAL.
  if (thread_.joinable()) thread_.join();
  close(std::exchange(listener_, -1));
}

void UnixSocket::Accept(const Gate& gate, std::function<void(int fd)> adopt) {
  thread_ = std::thread([this, &gate, adopt = std::move(adopt)] {
    pthread_setname_np(pthread_self(), "accept");
    while (true) {
      const int fd = accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
      if (fd >= 0 && Register(fd, gate)) {
        adopt(fd);
      } else if (fd >= 0) {
        close(fd);
      } else if (errno == EINVAL) {
        return;
      } else if (errno != EINTR && errno != ECONNABORTED) {
        spdlog::error("cannot accept a connection: {}", std::strerror(errno));
        std::this_thread::sleep_for(100ms);
      }
    }
  });
}

bool UnixSocket::Register(int fd, const Gate& gate) {
  std::optional<Caller> caller = CallerOf(fd);
  if (!caller) return false;
  const auto config = gate.config();
  const Role role = RoleOf(*caller, config->access);

  const std::lock_guard lock(mutex_);
  members_.erase(fd);
  strangers_.erase(fd);
  Peers& peers = role == Role::kNone ? strangers_ : members_;
  const size_t limit = role == Role::kNone ? kMaxStrangers : config->server.max_connections;
  if (peers.size() >= limit) {
    // gRPC closes connections without telling us.
    std::erase_if(peers, [](const auto& peer) { return InodeOf(peer.first) != peer.second.inode; });
  }
  if (peers.size() >= limit && role != Role::kAdmin) {
    if (role != Role::kNone) {
      spdlog::warn("refused {}: server.max_connections is reached", ToString(*caller));
    }
    return false;
  }
  peers[fd] = {std::make_shared<const Caller>(*std::move(caller)), InodeOf(fd)};
  return true;
}

std::shared_ptr<const Caller> UnixSocket::CallerOn(int fd) const {
  const std::lock_guard lock(mutex_);
  for (const Peers* peers : {&members_, &strangers_}) {
    if (const auto found = peers->find(fd); found != peers->end()) return found->second.caller;
  }
  return std::make_shared<const Caller>();
}

}  // namespace ibfab::rpc
