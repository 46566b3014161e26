#include "daemon/rpc/router.h"

#include "common/api/api.h"
#include "google/protobuf/message.h"

namespace ibfab::rpc {

void Router::AddRoute(const google::protobuf::Message& request,
                      const google::protobuf::Message& response, const std::string& name,
                      std::function<std::unique_ptr<Job>(UntypedCall)> start) {
  const auto& first = MethodOf(*request.GetDescriptor());
  const auto& method = name.empty() ? first : *first.service()->FindMethodByName(name);
  GOOGLE_CHECK(method.output_type() == response.GetDescriptor()) << method.full_name();
  routes_[PathOf(method)] = {&method, &request, &response, roles_(method.full_name()),
                             std::move(start)};
  services_.try_emplace(method.service()->full_name(), false);
}

void Router::FollowSa(const google::protobuf::Message& request) {
  services_[MethodOf(*request.GetDescriptor()).service()->full_name()] = true;
}

}  // namespace ibfab::rpc
