#include "client/channels.h"

#include <grpcpp/channel.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include "absl/strings/match.h"
#include "common/api/api.h"
#include "common/options/secrets.h"
#include "common/text.h"
#include "common/time.h"

namespace ibfab {
namespace {

// gRPC would wait for ever for a file that it cannot read.
absl::Status CheckPem(const std::string& path, const absl::StatusOr<std::string>& text) {
  if (!text.ok()) return absl::InvalidArgumentError(text.status().message());
  if (absl::StrContains(*text, "-----BEGIN ")) return absl::OkStatus();
  return absl::InvalidArgumentError(Printable(path) + " is not a PEM file");
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> TlsCredentials(const ClientOptions& tls) {
  absl::Status status = CheckPem(tls.tls_ca, ReadTextFile(tls.tls_ca));
  status.Update(CheckPem(tls.tls_certificate, ReadTextFile(tls.tls_certificate)));
  status.Update(CheckPem(tls.tls_key, ReadSecretFile(tls.tls_key)));
  if (!status.ok()) return status;

  constexpr unsigned kRereadSeconds = 5;
  grpc::experimental::TlsChannelCredentialsOptions options;
  options.set_certificate_provider(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
          tls.tls_key, tls.tls_certificate, tls.tls_ca, kRereadSeconds));
  options.watch_identity_key_cert_pairs();
  options.watch_root_certs();
  return grpc::experimental::TlsCredentials(options);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Channels>> Channels::Create(const ClientOptions& options) {
  auto destination = DestinationOf(options);
  if (!destination.ok()) return destination.status();
  auto credentials =
      destination->tls_name.empty() ? grpc::InsecureChannelCredentials() : TlsCredentials(options);
  if (!credentials.ok()) return credentials.status();
  return std::unique_ptr<Channels>(new Channels(*std::move(destination), *std::move(credentials)));
}

Channels::Channels(Destination destination, std::shared_ptr<grpc::ChannelCredentials> credentials)
    : destination_(std::move(destination)), credentials_(std::move(credentials)) {}

Channels::Channel Channels::Open(const std::string& service_config) const {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxResponseBytes);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  if (destination_.balanced) {
    arguments.SetServiceConfigJSON(service_config);
    // Or a DNS record could ask for writes to be repeated.
    arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
    arguments.SetInt(GRPC_ARG_PER_RPC_RETRY_BUFFER_SIZE, kMaxRequestBytes);
    arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
    arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  } else {
    arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  }
  if (!destination_.tls_name.empty()) {
    arguments.SetSslTargetNameOverride(destination_.tls_name);
    // A head node that loses power closes no connection.
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 10'000);
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 10'000);
    arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  }
  return grpc::CreateCustomChannel(destination_.grpc_target, credentials_, arguments);
}

Channels::Channel Channels::Balanced(const google::protobuf::ServiceDescriptor& service,
                                     bool heed_health) {
  const std::lock_guard lock(mutex_);
  Channel& channel = balanced_[{&service, heed_health}];
  if (channel == nullptr) channel = Open(ServiceConfigFor(service, heed_health));
  return channel;
}

std::shared_ptr<grpc::Channel> Channels::For(const google::protobuf::ServiceDescriptor& service,
                                             bool may_wait) {
  if (!destination_.balanced) {
    // A failed channel would refuse calls until its back-off ends, though the daemon may be back.
    const std::lock_guard lock(mutex_);
    if (only_ == nullptr || only_->GetState(false) == GRPC_CHANNEL_TRANSIENT_FAILURE) {
      only_ = Open("");
    }
    return only_;
  }
  Channel healthy = Balanced(service, /*heed_health=*/true);
  const auto give_up = std::chrono::system_clock::now() + (may_wait ? 1s : 0s);
  for (grpc_connectivity_state state; (state = healthy->GetState(true)) != GRPC_CHANNEL_READY;) {
    // With no healthy daemon, any will do: it may have a stale answer, or can say what is wrong.
    if (state == GRPC_CHANNEL_TRANSIENT_FAILURE || !healthy->WaitForStateChange(state, give_up)) {
      return Balanced(service, /*heed_health=*/false);
    }
  }
  return healthy;
}

}  // namespace ibfab
