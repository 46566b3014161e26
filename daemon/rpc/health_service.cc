#include "daemon/rpc/health_service.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"
#include "common/text.h"
#include "grpc/health/v1/health.pb.h"

namespace ibfab::rpc {
namespace {

using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;
using Health = HealthCheckResponse::ServingStatus;
using HealthCall = Call<HealthCheckRequest, HealthCheckResponse>;

constexpr Duration kWatchInterval = 250ms;

Health HealthOf(const std::string& name, const Router& router, const Fabrics& fabrics) {
  if (name.empty()) return HealthCheckResponse::SERVING;
  const std::pair<std::string, std::string> parts = absl::StrSplit(name, absl::MaxSplits('/', 1));
  const auto service = router.services().find(parts.first);
  if (service == router.services().end()) return HealthCheckResponse::SERVICE_UNKNOWN;

  std::vector<Fabric*> chosen = fabrics.All();
  if (!parts.second.empty()) {
    const auto found = fabrics.Find(parts.second);
    if (!found.ok()) return HealthCheckResponse::NOT_SERVING;
    chosen = {*found};
  }
  const bool follows_sa = service->second;
  const auto is_ready = [](const Fabric* fabric) { return fabric->status().ready(); };
  return !follows_sa || absl::c_any_of(chosen, is_ready) ? HealthCheckResponse::SERVING
                                                         : HealthCheckResponse::NOT_SERVING;
}

class HealthWatch : public Job {
 public:
  using Call = HealthCall;

  HealthWatch(Call call, const Router& router, const Fabrics& fabrics)
      : call_(call), router_(router), fabrics_(fabrics) {
    Look();
  }

  void OnWritable() override { Look(); }

 private:
  void Look() {
    const Health health = HealthOf(call_.request().service(), router_, fabrics_);
    if (std::exchange(told_, health) == health) return call_.WakeAfter(kWatchInterval);
    call_.response().set_status(health);
    call_.Write();
  }

  const Call call_;
  const Router& router_;
  const Fabrics& fabrics_;
  Health told_ = HealthCheckResponse::UNKNOWN;
};

}  // namespace

void AddHealthService(Router& router, const Fabrics& fabrics) {
  router.Add<HealthCall>([&router, &fabrics](HealthCall call) {
    const std::string& name = call.request().service();
    call.response().set_status(HealthOf(name, router, fabrics));
    const bool known = call.response().status() != HealthCheckResponse::SERVICE_UNKNOWN;
    call.Finish(known ? absl::OkStatus() : absl::NotFoundError("unknown service " + Quoted(name)));
  });
  router.AddNamed<HealthCall>("Watch", [&router, &fabrics](UntypedCall call) {
    return std::make_unique<HealthWatch>(HealthCall(call), router, fabrics);
  });
}

}  // namespace ibfab::rpc
