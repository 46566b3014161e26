// The real server with the sample service, on a socket of its own.

#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <thread>

#include "client/client.h"
#include "common/api/api.h"
#include "daemon/config/config.h"
#include "daemon/fabric/fabrics.h"
#include "daemon/rpc/health_service.h"
#include "daemon/rpc/server.h"
#include "tests/rpc/sample.pb.h"

namespace ibfab::rpc {

using sample::Reply;
using GetCall = Call<sample::GetRequest, Reply>;
using SetCall = Call<sample::SetRequest, Reply>;

inline constexpr Reason kAway{"away", absl::StatusCode::kUnavailable};

inline Instant Now() { return std::chrono::steady_clock::now(); }

[[nodiscard]] inline bool Eventually(const std::function<bool()>& condition) {
  for (const Instant give_up = Now() + 60s; !condition(); std::this_thread::sleep_for(1ms)) {
    if (Now() > give_up) return false;
  }
  return true;
}

inline std::optional<Role> SampleRoles(absl::string_view method) {
  if (method == "ibfab.sample.Sample.Forgotten") return std::nullopt;
  return Role::kReader;
}

inline std::string NewFolder() {
  std::string folder = "/tmp/ibfab-test-XXXXXX";  // Bazel's own is too long for a socket.
  return mkdtemp(folder.data());
}

struct Daemon {
  ~Daemon() {
    server.reset();
    std::filesystem::remove_all(folder);
  }

  void Start() {
    AddHealthService(router, fabrics);
    auto socket = UnixSocket::Listen(folder + "/socket");
    ASSERT_TRUE(socket.ok()) << socket.status();
    server = Server::Start(*std::move(socket), router, fabrics, std::make_shared<Config>(config))
                 .value();
  }
  std::string address() const { return "unix:" + folder + "/socket"; }

  const std::string folder = NewFolder();
  Config config = {.server = {.threads = 2}};
  // A port that no host has, so that no real device is opened.
  Fabrics fabrics{{{"test", {"no_such_device:1"}}}, {}};
  Router router{SampleRoles};
  std::unique_ptr<Server> server;
};

inline std::unique_ptr<Client> ConnectTo(const std::string& server) {
  return Client::Connect({.server = server}).value();
}

}  // namespace ibfab::rpc
