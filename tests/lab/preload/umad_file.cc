#include "tests/lab/preload/umad_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <tuple>

namespace ibfab::lab {
namespace {

// Replies that fall due this close together are handed over in one go.
constexpr unsigned long kTimerSlackNs = 10'000;

// These two bypass libc, whose wrappers would let a thread be cancelled while it holds the lock.
void PutToken(int fd) { syscall(SYS_sendto, fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL, nullptr, 0); }
void TakeToken(int fd) {
  char token = 0;
  syscall(SYS_recvfrom, fd, &token, 1, MSG_DONTWAIT, nullptr, nullptr);
}

}  // namespace

std::unique_ptr<UmadFile> UmadFile::Open(Shared& shared, PortId port, bool is_issm, int flags) {
  int fds[2];
  if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, fds) != 0) return nullptr;
  fcntl(fds[0], F_SETFL, flags & O_NONBLOCK);
  fcntl(fds[0], F_SETFD, (flags & O_CLOEXEC) != 0 ? FD_CLOEXEC : 0);
  std::unique_ptr<UmadFile> file(new UmadFile(shared, port, fds[0], fds[1]));

  // The program's signals must go to its own threads.
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  std::promise<void> started;
  const std::future<void> start = started.get_future();
  file->thread_ = std::thread(&UmadFile::Serve, file.get(), is_issm, std::move(started));
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  start.wait();
  if (file->inbox_ != nullptr) return file;
  file.reset();
  close(fds[0]);
  errno = ENFILE;
  return nullptr;
}

UmadFile::UmadFile(Shared& shared, PortId port, int fd, int kernel_fd)
    : shared_(shared),
      port_(port),
      removals_(shared.ports[port].removals),
      fd_(fd),
      kernel_fd_(kernel_fd) {}

UmadFile::~UmadFile() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
    if (inbox_ != nullptr) inbox_->Ring();
  }
  thread_.join();
  close(kernel_fd_);
}

void UmadFile::Serve(bool is_issm, std::promise<void> started) {
  pthread_setname_np(pthread_self(), "lab-kernel");
  prctl(PR_SET_TIMERSLACK, kTimerSlackNs);
  const int slot = shared_.OpenSlot(port_, is_issm);
  if (slot >= 0) {
    inbox_ = &shared_.files[slot].inbox;
    layer_.emplace(shared_, slot, port_, std::getenv(kIsSmVariable) != nullptr);
  }
  started.set_value();
  if (slot < 0) return;

  std::unique_lock lock(mutex_);
  while (true) {
    const uint32_t rings = inbox_->rings();
    if (closing_ || Removed()) break;
    layer_->Advance(Clock::now());
    ShowReadiness();
    const Clock::time_point deadline = wakes_at_ = layer_->deadline();
    lock.unlock();
    inbox_->Wait(rings, deadline);
    lock.lock();
  }
  if (!closing_) ShowRemoval();
  shared_.CloseSlot(slot);
}

ssize_t UmadFile::Read(void* buffer, size_t size) {
  std::unique_lock lock(mutex_);
  if (size < header_size_) return -EINVAL;
  auto& messages = layer_->messages();
  while (!Removed() && messages.empty()) {
    if ((fcntl(fd_, F_GETFL) & O_NONBLOCK) != 0) return -EAGAIN;
    lock.unlock();
    pollfd readable = {fd_, POLLIN};
    if (poll(&readable, 1, -1) < 0) return -errno;
    lock.lock();
  }
  if (Removed()) return -EIO;

  MadLayer::Message& message = messages.front();
  const size_t total = header_size_ + message.bytes.size();
  if (size < std::min(total, header_size_ + kMadBytes)) return -EINVAL;
  if (message.header.status == 0) message.header.length = total;
  std::memcpy(buffer, &message.header, header_size_);
  std::memcpy(static_cast<char*>(buffer) + header_size_, message.bytes.data(),
              size < total ? kMadBytes : message.bytes.size());
  if (size < total) return -ENOSPC;
  messages.pop_front();
  if (messages.empty()) {
    // A reader that keeps up finds its next message without waiting for the thread.
    layer_->Advance(Clock::now());
    Reschedule();
    ShowReadiness();
  }
  return total;
}

ssize_t UmadFile::Write(const void* buffer, size_t size) {
  const std::lock_guard lock(mutex_);
  if (size < header_size_) return -EINVAL;
  if (Removed()) return -EIO;
  ib_user_mad_hdr header = {};
  std::memcpy(&header, buffer, header_size_);
  const std::span bytes(static_cast<const uint8_t*>(buffer), size);
  if (const int error = layer_->Send(header, bytes.subspan(header_size_), Clock::now())) {
    return -error;
  }
  Reschedule();
  return size;
}

int UmadFile::Ioctl(unsigned long request, void* argument) {
  const std::lock_guard lock(mutex_);
  switch (request) {
    case IB_USER_MAD_ENABLE_PKEY:
      if (used_) return -EINVAL;
      header_size_ = sizeof(ib_user_mad_hdr);
      return 0;
    case IB_USER_MAD_REGISTER_AGENT2:
      if (!used_) header_size_ = sizeof(ib_user_mad_hdr);
      return Register(*static_cast<ib_user_mad_reg_req2*>(argument));
    case IB_USER_MAD_REGISTER_AGENT: {
      auto& old = *static_cast<ib_user_mad_reg_req*>(argument);
      ib_user_mad_reg_req2 converted = {
          .qpn = old.qpn,
          .mgmt_class = old.mgmt_class,
          .mgmt_class_version = old.mgmt_class_version,
          .oui = static_cast<uint32_t>(old.oui[0] << 16 | old.oui[1] << 8 | old.oui[2]),
          .rmpp_version = old.rmpp_version};
      std::memcpy(converted.method_mask, old.method_mask, sizeof(old.method_mask));
      const int result = Register(converted);
      if (result == 0) old.id = converted.id;
      return result;
    }
    case IB_USER_MAD_UNREGISTER_AGENT:
      return Removed() ? -EINVAL : -layer_->Unregister(*static_cast<uint32_t*>(argument));
    default:
      return -ENOTTY;
  }
}

int UmadFile::Register(ib_user_mad_reg_req2& request) {
  if (Removed()) return -EPIPE;
  const int error = layer_->Register(request);
  used_ |= error == 0;
  return -error;
}

// Wakes the thread if it would sleep past a new deadline.
void UmadFile::Reschedule() {
  if (layer_->deadline() >= wakes_at_) return;
  wakes_at_ = Clock::time_point::min();
  inbox_->Ring();
}

void UmadFile::ShowReadiness() {
  if (readable_ != layer_->messages().empty()) return;
  readable_ = !readable_;
  if (readable_) {
    PutToken(kernel_fd_);
  } else {
    TakeToken(fd_);
  }
}

// A datagram socket reports POLLERR once its peer disconnects with something unread.
void UmadFile::ShowRemoval() {
  layer_->messages().clear();
  ShowReadiness();
  PutToken(fd_);
  const sockaddr nobody = {.sa_family = AF_UNSPEC};
  std::ignore = connect(kernel_fd_, &nobody, sizeof(nobody));
}

}  // namespace ibfab::lab
