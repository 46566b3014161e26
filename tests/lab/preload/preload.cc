// The libc calls through which a program meets InfiniBand devices. Paths under
// /sys/class/infiniband* and /dev/infiniband lead into the lab's folder, so that the machine's own
// devices are out of reach, and umad files are served by UmadFile. So do the paths that ibacm and
// ibis have built in.

// libc's headers would define some of these functions inline.
#undef _FORTIFY_SOURCE

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>

#include "tests/lab/preload/shared.h"
#include "tests/lab/preload/umad_file.h"

// The definition that ours hides.
#define NEXT(name)                                                                         \
  [] {                                                                                     \
    static const auto next = reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name)); \
    return next;                                                                           \
  }()

namespace ibfab::lab {
namespace {

constexpr int kMaxDescriptors = 1 << 16;
std::array<std::atomic<UmadFile*>, kMaxDescriptors> files;

UmadFile* FileOf(int fd) {
  return fd >= 0 && fd < kMaxDescriptors ? files[fd].load(std::memory_order_acquire) : nullptr;
}

constexpr std::string_view kMovedPaths[] = {"/sys/class/infiniband", "/dev/infiniband",
                                            "/run/ibacm", "/var/cache/ibutils"};

// A path as the lab shows it.
class Path {
 public:
  explicit Path(const char* path) : given_(path) {
    const std::string_view text = path == nullptr ? "" : path;
    if (std::ranges::none_of(kMovedPaths, [&](auto start) { return text.starts_with(start); }))
      return;
    const char* view = std::getenv(kViewVariable);
    moved_ = std::string(view == nullptr ? "/nonexistent" : view) + path;
  }

  const char* c_str() const { return moved_.empty() ? given_ : moved_.c_str(); }
  bool moved() const { return !moved_.empty(); }
  bool is_node(std::string_view kind) const {
    return moved() && std::string_view(given_).starts_with(kind);
  }

 private:
  const char* given_;
  std::string moved_;
};

Shared* Lab() {
  static Shared* const shared = [] {
    // A child has the descriptors but not the threads that serve them.
    pthread_atfork(nullptr, nullptr, [] {
      for (auto& file : files) {
        if (file != nullptr) file = nullptr;
      }
    });
    const char* folder = std::getenv(kFolderVariable);
    return folder == nullptr ? nullptr : Shared::Attach(folder);
  }();
  return shared;
}

template <typename T>
T WithErrno(T result) {
  if (result >= 0) return result;
  errno = -result;
  return -1;
}

// In the lab's folder a device node is a file that holds its port's number. One without
// permissions refuses root too, so that tests need no second user.
int OpenNode(int node, bool is_issm, int flags) {
  char text[16] = {};
  struct stat status = {};
  const bool allowed = fstat(node, &status) == 0 && (status.st_mode & 0777) != 0 &&
                       pread(node, text, sizeof(text) - 1, 0) > 0 && Lab() != nullptr;
  close(node);
  if (!allowed) return WithErrno(-EACCES);
  auto file = UmadFile::Open(*Lab(), std::atoi(text), is_issm, flags);
  if (file == nullptr) return -1;
  const int fd = file->fd();
  if (fd >= kMaxDescriptors) {
    file.reset();
    close(fd);
    return WithErrno(-EMFILE);
  }
  files[fd] = file.release();
  return fd;
}

int Open(int folder, const char* name, int flags, mode_t mode) {
  const Path path(name);
  const int fd = NEXT(openat)(folder, path.c_str(), flags, mode);
  const bool is_issm = path.is_node("/dev/infiniband/issm");
  if (fd < 0 || !(is_issm || path.is_node("/dev/infiniband/umad"))) return fd;
  return OpenNode(fd, is_issm, flags);
}

// Calls bind or connect, with a Unix socket's path as the lab shows it.
int AtAddress(int (*call)(int, const sockaddr*, socklen_t), int fd, const sockaddr* address,
              socklen_t size) {
  sockaddr_un local = {};
  if (address != nullptr && size <= sizeof(local)) std::memcpy(&local, address, size);
  if (local.sun_family != AF_UNIX) return call(fd, address, size);
  const std::string given(local.sun_path, strnlen(local.sun_path, sizeof(local.sun_path)));
  const Path path(given.c_str());
  if (!path.moved()) return call(fd, address, size);
  if (std::strlen(path.c_str()) >= sizeof(local.sun_path)) return WithErrno(-ENAMETOOLONG);
  std::snprintf(local.sun_path, sizeof(local.sun_path), "%s", path.c_str());
  return call(fd, reinterpret_cast<sockaddr*>(&local), sizeof(local));
}

}  // namespace
}  // namespace ibfab::lab

using ibfab::lab::FileOf;
using ibfab::lab::Open;
using ibfab::lab::Path;
using ibfab::lab::WithErrno;

// The argument that follows `last`. Where the caller passed none, libc ignores what this finds.
// NOLINTBEGIN(bugprone-macro-parentheses): it declares `name`.
#define OPTIONAL_ARGUMENT(type, name, last)  \
  va_list arguments;                         \
  va_start(arguments, last);                 \
  const auto name = va_arg(arguments, type); \
  va_end(arguments)
// NOLINTEND(bugprone-macro-parentheses)

#pragma GCC visibility push(default)
extern "C" {

int open(const char* path, int flags, ...) {
  OPTIONAL_ARGUMENT(mode_t, mode, flags);
  return Open(AT_FDCWD, path, flags, mode);
}
int openat(int folder, const char* path, int flags, ...) {
  OPTIONAL_ARGUMENT(mode_t, mode, flags);
  return Open(folder, path, flags, mode);
}
int __open_2(const char* path, int flags) { return Open(AT_FDCWD, path, flags, 0); }
int __openat_2(int folder, const char* path, int flags) { return Open(folder, path, flags, 0); }

int close(int fd) {
  if (FileOf(fd) != nullptr) delete ibfab::lab::files[fd].exchange(nullptr);
  return NEXT(close)(fd);
}

ssize_t read(int fd, void* buffer, size_t size) {
  if (auto* file = FileOf(fd)) return WithErrno(file->Read(buffer, size));
  return NEXT(read)(fd, buffer, size);
}

ssize_t write(int fd, const void* buffer, size_t size) {
  if (auto* file = FileOf(fd)) return WithErrno(file->Write(buffer, size));
  return NEXT(write)(fd, buffer, size);
}

int ioctl(int fd, unsigned long request, ...) noexcept {
  OPTIONAL_ARGUMENT(void*, argument, request);
  auto* file = FileOf(fd);
  if (file == nullptr || _IOC_TYPE(request) != IB_IOCTL_MAGIC) {
    return NEXT(ioctl)(fd, request, argument);
  }
  return WithErrno(file->Ioctl(request, argument));
}

// RDMA netlink lists the machine's own devices, and carries the kernel's path queries.
int socket(int domain, int type, int protocol) noexcept {
  if (domain == AF_NETLINK && protocol == NETLINK_RDMA) return WithErrno(-EPROTONOSUPPORT);
  return NEXT(socket)(domain, type, protocol);
}

int bind(int fd, const sockaddr* address, socklen_t size) noexcept {
  return ibfab::lab::AtAddress(NEXT(bind), fd, address, size);
}
int connect(int fd, const sockaddr* address, socklen_t size) {
  return ibfab::lab::AtAddress(NEXT(connect), fd, address, size);
}
int unlink(const char* path) noexcept { return NEXT(unlink)(Path(path).c_str()); }
int symlink(const char* target, const char* path) noexcept {
  return NEXT(symlink)(target, Path(path).c_str());
}
FILE* fopen(const char* path, const char* mode) { return NEXT(fopen)(Path(path).c_str(), mode); }
DIR* opendir(const char* path) { return NEXT(opendir)(Path(path).c_str()); }
int scandir(const char* path, dirent*** names, int (*filter)(const dirent*),
            int (*compare)(const dirent**, const dirent**)) {
  return NEXT(scandir)(Path(path).c_str(), names, filter, compare);
}
int access(const char* path, int mode) noexcept { return NEXT(access)(Path(path).c_str(), mode); }
int faccessat(int folder, const char* path, int mode, int flags) noexcept {
  return NEXT(faccessat)(folder, Path(path).c_str(), mode, flags);
}
int fstatat(int folder, const char* path, struct stat* status, int flags) noexcept {
  return NEXT(fstatat)(folder, Path(path).c_str(), status, flags);
}
int stat(const char* path, struct stat* status) noexcept {
  return fstatat(AT_FDCWD, path, status, 0);
}
int lstat(const char* path, struct stat* status) noexcept {
  return fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}
int statx(int folder, const char* path, int flags, unsigned mask, struct statx* status) noexcept {
  return NEXT(statx)(folder, Path(path).c_str(), flags, mask, status);
}

}  // extern "C"
#pragma GCC visibility pop

// On a 64-bit system the large-file names are the same functions.
#define LARGE_FILE_NAME(large, name) asm(".globl " #large "\n.set " #large ", " #name)
LARGE_FILE_NAME(open64, open);
LARGE_FILE_NAME(openat64, openat);
LARGE_FILE_NAME(__open64_2, __open_2);
LARGE_FILE_NAME(__openat64_2, __openat_2);
LARGE_FILE_NAME(fopen64, fopen);
LARGE_FILE_NAME(scandir64, scandir);
LARGE_FILE_NAME(fstatat64, fstatat);
LARGE_FILE_NAME(stat64, stat);
LARGE_FILE_NAME(lstat64, lstat);
