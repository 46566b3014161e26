#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/rpc/gate.h"
#include "daemon/rpc/router.h"
#include "daemon/rpc/unix_socket.h"

namespace ibfab {
class Fabrics;
}

namespace ibfab::rpc {

// Serves a router's RPCs on the Unix socket and, if configured, over mutual TLS. Thread-safe.
class Server {
 public:
  // `router` and `fabrics` must outlive the server.
  static absl::StatusOr<std::unique_ptr<Server>> Start(std::unique_ptr<UnixSocket> socket,
                                                       const Router& router, const Fabrics& fabrics,
                                                       std::shared_ptr<const Config> config);

  // Refuses new calls, ends watches and bidirectional streams, gives other calls the drain timeout
  // to finish, and cancels the rest. Returns once every job has been destroyed.
  ~Server();

  // Applies to new calls, and ends those whose caller has lost a role.
  void Configure(const std::shared_ptr<const Config>& config);

  CallCounts Counts() const { return gate_.Counts(); }

 private:
  class Listener;

  Server(std::unique_ptr<UnixSocket> socket, const Router& router,
         std::shared_ptr<const Config> config);

  Gate gate_;
  std::unique_ptr<UnixSocket> socket_;
  std::vector<std::unique_ptr<Listener>> listeners_;
};

}  // namespace ibfab::rpc
