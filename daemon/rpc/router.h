#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "daemon/rpc/call.h"
#include "daemon/rpc/roles.h"

namespace google::protobuf {
class MethodDescriptor;
}

namespace ibfab::rpc {

// Which handler serves which RPC. The request type selects the RPC, and the proto says whether it
// streams. Each RPC also needs its line in roles.cc, or it is refused.
//
// Filled in before the server starts. A job type J declares `using Call = rpc::Call<Request,
// Response>`. Extra arguments are kept and passed to every job: wrap references in std::ref().
class Router {
 public:
  struct Route {
    const google::protobuf::MethodDescriptor* method;
    const google::protobuf::Message* request;  // A prototype, as is the response.
    const google::protobuf::Message* response;
    std::optional<Role> role;
    std::function<std::unique_ptr<Job>(UntypedCall)> start;
  };
  using RefusalObserver =
      std::function<void(const Caller&, const Route&, const absl::Status& refusal)>;

  using RoleTable = std::optional<Role> (*)(absl::string_view method);
  explicit Router(RoleTable roles = RoleNeededFor) : roles_(roles) {}

  // Builds J(call, fabric, arguments...) on the loop of the fabric that the request names.
  template <typename J, typename... Arguments>
  void AddLoopJob(Arguments... arguments) {
    Add<typename J::Call>([arguments...](typename J::Call call) {
      Fabric* fabric = call.FindFabric(call.request().fabric());
      if (fabric == nullptr) return;
      call.MoveToLoop(*fabric, [=] { return std::make_unique<J>(call, *fabric, arguments...); });
    });
  }

  // Builds J(call, arguments...) on the gRPC thread. This is the only form for a bidirectional RPC,
  // whose job is built before the first request.
  template <typename J, typename... Arguments>
  void AddJob(Arguments... arguments) {
    AddRoute<typename J::Call>([arguments...](UntypedCall call) {
      return std::make_unique<J>(typename J::Call(call), arguments...);
    });
  }

  // Runs handler(call) on the gRPC thread. It must finish the call or move it to a loop.
  template <typename C, typename Handler>
  void Add(Handler handler) {
    AddRoute<C>([handler = std::move(handler)](UntypedCall call) {
      handler(C(call));
      return nullptr;
    });
  }

  // For a standard service in which two RPCs share a request type. `start` makes the job.
  template <typename C>
  void AddNamed(const std::string& method, std::function<std::unique_ptr<Job>(UntypedCall)> start) {
    AddRoute(C::Request::default_instance(), C::Response::default_instance(), method,
             std::move(start));
  }

  // Makes the health of the service that C belongs to follow the SA.
  template <typename C>
  void FollowSa() {
    FollowSa(C::Request::default_instance());
  }

  // `observer` hears of each call that the caller's role does not allow. It runs on a gRPC thread.
  void ObserveRefusals(RefusalObserver observer) { refusal_observer_ = std::move(observer); }

  // By path: "/ibfab.v1.Service/Method".
  const std::map<std::string, Route>& routes() const { return routes_; }
  // By full name, with whether its health follows the SA.
  const std::map<std::string, bool>& services() const { return services_; }
  const RefusalObserver& refusal_observer() const { return refusal_observer_; }

 private:
  template <typename C>
  void AddRoute(std::function<std::unique_ptr<Job>(UntypedCall)> start) {
    AddNamed<C>("", std::move(start));
  }
  void AddRoute(const google::protobuf::Message& request, const google::protobuf::Message& response,
                const std::string& name, std::function<std::unique_ptr<Job>(UntypedCall)> start);
  void FollowSa(const google::protobuf::Message& request);

  RoleTable roles_;
  std::map<std::string, Route> routes_;
  std::map<std::string, bool> services_;
  RefusalObserver refusal_observer_;
};

}  // namespace ibfab::rpc
