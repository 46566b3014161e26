#pragma once

#include <sys/types.h>

#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "tests/lab/preload/mad_layer.h"
#include "tests/lab/preload/shared.h"

namespace ibfab::lab {

// An open /dev/infiniband/umadN or issmN. The program holds one end of a socket pair, which is
// readable while a message waits, so that poll and epoll work on it. A thread plays the part of the
// kernel that runs whatever the program does. Calls return a count or a negative errno.
class UmadFile {
 public:
  // Null, with errno, on failure. The caller owns fd().
  static std::unique_ptr<UmadFile> Open(Shared& shared, PortId port, bool is_issm, int flags);
  ~UmadFile();

  int fd() const { return fd_; }
  ssize_t Read(void* buffer, size_t size);
  ssize_t Write(const void* buffer, size_t size);
  int Ioctl(unsigned long request, void* argument);

 private:
  UmadFile(Shared& shared, PortId port, int fd, int kernel_fd);

  void Serve(bool is_issm, std::promise<void> started);
  bool Removed() const { return shared_.ports[port_].removals != removals_; }
  void Reschedule();
  void ShowReadiness();
  void ShowRemoval();
  int Register(ib_user_mad_reg_req2& request);

  Shared& shared_;
  const PortId port_;
  const uint32_t removals_;
  const int fd_;
  const int kernel_fd_;
  Inbox* inbox_ = nullptr;
  std::thread thread_;

  std::mutex mutex_;
  std::optional<MadLayer> layer_;
  Clock::time_point wakes_at_ = Clock::time_point::max();
  size_t header_size_ = sizeof(ib_user_mad_hdr_old);
  bool used_ = false;
  bool readable_ = false;
  bool closing_ = false;
};

}  // namespace ibfab::lab
