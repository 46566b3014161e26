#include "daemon/rpc/server.h"

#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/security/tls_credentials_options.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include <algorithm>
#include <thread>

#include "absl/hash/hash.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/api/api.h"
#include "common/text.h"
#include "daemon/config/config.h"
#include "daemon/config/tls_files.h"
#include "daemon/rpc/roles.h"
#include "daemon/rpc/server_call.h"
#include "google/protobuf/descriptor.h"

namespace ibfab::rpc {
namespace {

constexpr size_t kMaxBufferedBytes = 512 << 20;

// Never 0, which stands for the daemon itself.
ClientId ClientIdOf(const auto&... process) { return ClientId{absl::HashOf(process...) | 1}; }

// gRPC names a connection that we gave it "fd:N", and keeps N open while any of its calls exists.
Admission IdentifyLocal(const UnixSocket& socket, const grpc::ServerContext& context) {
  const std::string peer = context.peer();
  int fd = -1;
  if (!absl::SimpleAtoi(absl::StripPrefix(peer, "fd:"), &fd)) fd = -1;
  auto caller = socket.CallerOn(fd);
  const ClientId client = ClientIdOf(caller->uid, caller->pid);
  return {std::move(caller), client};
}

// A client may resume a TLS session, again and again, without its certificate being checked anew.
bool ResumedAfterExpiry(const grpc::AuthContext& auth) {
  const auto resumed = auth.FindPropertyValues(GRPC_SSL_SESSION_REUSED_PROPERTY);
  if (resumed.empty() || resumed[0] != "true") return false;
  const auto pem = auth.FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME);
  return pem.empty() || HasExpired({pem[0].data(), pem[0].size()});
}

Admission IdentifyRemote(const grpc::ServerContext& context) {
  auto caller = std::make_shared<Caller>();
  caller->address = context.peer();
  const auto auth = context.auth_context();
  if (auth != nullptr && auth->IsPeerAuthenticated() && !ResumedAfterExpiry(*auth)) {
    for (const grpc::string_ref& name : auth->GetPeerIdentity()) {
      caller->identities.emplace_back(name.data(), name.size());
    }
  }
  const ClientId client = ClientIdOf(caller->address);
  return {std::move(caller), client};
}

void AddTlsPort(const TlsSettings& tls, grpc::ServerBuilder& builder) {
  constexpr unsigned kRereadSeconds = 1;
  grpc::experimental::TlsServerCredentialsOptions options(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
          tls.key, tls.certificate, tls.client_ca, kRereadSeconds));
  options.watch_identity_key_cert_pairs();
  options.watch_root_certs();
  options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  builder.AddListeningPort(tls.listen, grpc::experimental::TlsServerCredentials(options));

  const auto set = [&builder](const char* name, Duration time) {
    builder.AddChannelArgument(name, static_cast<int>(time / 1ms));
  };
  set(GRPC_ARG_MAX_CONNECTION_AGE_MS, tls.max_connection_age);
  set(GRPC_ARG_MAX_CONNECTION_AGE_GRACE_MS, std::min<Duration>(tls.max_connection_age, 5min));
  set(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 20s);
  set(GRPC_ARG_KEEPALIVE_TIME_MS, 1min);
  set(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5s);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
}

bool IsEndless(const google::protobuf::MethodDescriptor& method) {
  return method.client_streaming() || absl::StartsWith(method.name(), "Watch");
}

}  // namespace

// One gRPC server and its threads. It uses completion queues because the threads behind gRPC's
// callback API sleep for 100 ms after each idle second, and a call that arrives then must wait.
class Server::Listener {
 public:
  bool Start(grpc::ServerBuilder& builder, Gate& gate, const Fabrics& fabrics,
             const std::function<Admission(const grpc::ServerContext&)>& identify) {
    int count = gate.config()->server.threads;
    if (count == 0) count = std::clamp<int>(std::thread::hardware_concurrency() / 2, 1, 8);
    for (int i = 0; i < count; ++i) queues_.push_back(builder.AddCompletionQueue());
    builder.RegisterAsyncGenericService(&service_);
    builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
    // For requests that are still arriving, which the gate cannot see.
    builder.SetResourceQuota(grpc::ResourceQuota().Resize(kMaxBufferedBytes));
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) return false;
    for (const auto& queue : queues_) {
      sources_.emplace_back(new CallSource{service_, *queue, gate, fabrics, identify});
      threads_.emplace_back(ServerCall::Serve, sources_.back());
      pthread_setname_np(threads_.back().native_handle(), "rpc");
    }
    return true;
  }

  ~Listener() {
    if (server_ != nullptr) server_->Shutdown(gpr_inf_past(GPR_CLOCK_MONOTONIC));
    sources_.clear();  // Only now may the queues shut down.
    for (std::thread& thread : threads_) thread.join();
  }

  void Adopt(int fd) { grpc::AddInsecureChannelFromFd(server_.get(), fd); }

 private:
  grpc::AsyncGenericService service_;
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues_;
  std::unique_ptr<grpc::Server> server_;
  std::vector<std::shared_ptr<const CallSource>> sources_;
  std::vector<std::thread> threads_;
};

Server::Server(std::unique_ptr<UnixSocket> socket, const Router& router,
               std::shared_ptr<const Config> config)
    : gate_(router, std::move(config)), socket_(std::move(socket)) {}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(std::unique_ptr<UnixSocket> socket,
                                                      const Router& router, const Fabrics& fabrics,
                                                      std::shared_ptr<const Config> config) {
  const TlsSettings tls = config->tls;
  std::unique_ptr<Server> server(new Server(std::move(socket), router, std::move(config)));
  const auto add_listener = [&]() -> Listener& {
    return *server->listeners_.emplace_back(std::make_unique<Listener>());
  };

  if (!tls.listen.empty()) {
    grpc::ServerBuilder builder;
    AddTlsPort(tls, builder);
    if (!add_listener().Start(builder, server->gate_, fabrics, IdentifyRemote)) {
      return absl::UnavailableError(
          absl::StrCat("cannot listen on ", Printable(tls.listen),
                       ": the port is in use, or the address is not this host's"));
    }
  }

  grpc::ServerBuilder builder;
  Listener& local = add_listener();
  const auto identify = std::bind_front(IdentifyLocal, std::cref(*server->socket_));
  if (!local.Start(builder, server->gate_, fabrics, identify)) {
    return absl::InternalError("cannot start gRPC");
  }
  server->socket_->Accept(server->gate_, [&local](int fd) { local.Adopt(fd); });
  return server;
}

Server::~Server() {
  gate_.Close();
  socket_->Close();
  for (const auto& call : gate_.Calls()) {
    if (IsEndless(*call->admission().route->method)) {
      call->Abort(Fail(kShuttingDown, "the daemon is shutting down"));
    }
  }
  gate_.WaitUntilEmpty(std::chrono::steady_clock::now() + gate_.config()->server.drain_timeout);
  listeners_.clear();
}

void Server::Configure(const std::shared_ptr<const Config>& config) {
  gate_.Configure(config);
  for (const auto& call : gate_.Calls()) {
    if (RoleOf(*call->admission().caller, config->access) < call->admission().role) {
      call->Abort(Fail(kRoleTooLow, "permission denied: the caller's role has been withdrawn"));
    }
  }
}

}  // namespace ibfab::rpc
