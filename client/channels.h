#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "absl/status/statusor.h"
#include "client/client_options.h"
#include "client/destination.h"

namespace grpc {
class Channel;
class ChannelCredentials;
}  // namespace grpc

namespace ibfab {

// Chooses the gRPC channel for each call. Thread-safe.
//
// Health is per service, and a channel heeds one service's, so several daemons take a channel for
// each service. gRPC shares the connections among them.
class Channels {
 public:
  static absl::StatusOr<std::unique_ptr<Channels>> Create(const ClientOptions& options);

  // While the first health reports are on their way, it waits briefly for them if `may_wait`.
  std::shared_ptr<grpc::Channel> For(const google::protobuf::ServiceDescriptor& service,
                                     bool may_wait);

  const Destination& destination() const { return destination_; }

 private:
  using Channel = std::shared_ptr<grpc::Channel>;

  Channels(Destination destination, std::shared_ptr<grpc::ChannelCredentials> credentials);
  Channel Open(const std::string& service_config) const;
  Channel Balanced(const google::protobuf::ServiceDescriptor& service, bool heed_health);

  const Destination destination_;
  const std::shared_ptr<grpc::ChannelCredentials> credentials_;

  std::mutex mutex_;
  Channel only_;
  std::map<std::pair<const google::protobuf::ServiceDescriptor*, bool>, Channel> balanced_;
};

}  // namespace ibfab
