#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "daemon/rpc/caller.h"

namespace ibfab::rpc {

class Gate;

// The daemon's Unix socket. We accept its connections ourselves because gRPC does not tell who is
// calling. Anyone may connect, so that a caller without a role can be told why it is refused.
class UnixSocket {
 public:
  // Creates the folder, replaces a stale socket, and fails if another process serves on `path`.
  // Callers queue up until Accept().
  static absl::StatusOr<std::unique_ptr<UnixSocket>> Listen(const std::string& path);
  ~UnixSocket();

  // Starts a thread that gives each connection to `adopt`, which then owns the descriptor.
  void Accept(const Gate& gate, std::function<void(int fd)> adopt);

  // Takes no more connections, and removes the socket.
  void Close();

  // Any thread. Who connected on `fd`; ask only while it is still open, as numbers are reused.
  std::shared_ptr<const Caller> CallerOn(int fd) const;

 private:
  struct Peer {
    std::shared_ptr<const Caller> caller;
    ino_t inode;  // Tells whether the descriptor is still this connection.
  };
  using Peers = std::map<int, Peer>;

  explicit UnixSocket(std::string path) : path_(std::move(path)) {}
  absl::Status Open();
  bool Register(int fd, const Gate& gate);

  const std::string path_;
  int lock_ = -1;
  int listener_ = -1;
  bool bound_ = false;
  std::thread thread_;

  mutable std::mutex mutex_;
  Peers members_;    // With a role when they connected.
  Peers strangers_;  // Without. They cannot use up the others' connections.
};

}  // namespace ibfab::rpc
