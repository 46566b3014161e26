#include "daemon/rpc/status_service.h"

#include <unistd.h>

#include <array>
#include <climits>

#include "absl/algorithm/container.h"
#include "common/api/api.h"
#include "common/text.h"
#include "daemon/config/config.h"
#include "daemon/rpc/convert.h"
#include "daemon/sa/probe.h"
#include "ibfab/v1/status.pb.h"

namespace ibfab::rpc {
namespace {

using StatusCall = Call<v1::GetStatusRequest, v1::GetStatusResponse>;

void Describe(const PortUse& use, v1::HostPort* out) {
  out->set_name(Printable(use.port.name()));
  out->set_state(std::string(ToString(use.port.state)));
  out->set_lid(Raw(use.port.lid));
  out->set_lmc(use.port.lmc);
  ToProto(use.port.gid, *out->mutable_gid());
  out->set_sm_lid(Raw(use.port.sm_lid));
  out->set_fabric(Printable(use.fabric));
  out->set_skipped(Printable(use.skipped));
  out->set_infiniband(use.infiniband);
}

void Describe(const Fabric& fabric, v1::FabricState* out) {
  const FabricStatus status = fabric.status();
  out->set_name(Printable(fabric.name()));
  if (!status.ready()) ToProto(status.problem(), *out->mutable_problem());
  if (!status.port.device.empty()) Describe({status.port, fabric.name()}, out->mutable_port());
  out->set_known_ports(status.known_ports);
  const absl::Status& reports = status.reports_problem;
  const bool waiting = !status.ready() || absl::IsUnavailable(reports);
  out->set_events(waiting ? "waiting" : reports.ok() ? "subscribed" : "polling");
  if (!waiting && !reports.ok()) ToProto(reports, *out->mutable_events_problem());
}

void GetStatus(StatusCall call, const Fabrics& fabrics, Instant started) {
  v1::GetStatusResponse& response = call.response();
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  response.set_version(kVersion);
  response.set_host(Printable(host.data()));
  response.set_uptime_seconds((std::chrono::steady_clock::now() - started) / 1s);
  response.set_role(std::string(ToString(call.role())));
  for (const PortUse& use : fabrics.Ports()) Describe(use, response.add_ports());

  std::vector<Fabric*> chosen = fabrics.All();
  if (!call.request().fabric().empty() || chosen.empty()) {
    const auto found = fabrics.Find(call.request().fabric());
    if (!found.ok()) {
      ToProto(found.status(), *response.mutable_problem());
      return call.Finish();
    }
    chosen = {*found};
  }
  for (const Fabric* fabric : chosen) {
    v1::FabricState* state = response.add_fabrics();
    Describe(*fabric, state);
    state->set_has_sm_key(call.config().fabric.sm_key != SmKey{});
  }
  if (absl::c_all_of(response.fabrics(), std::mem_fn(&v1::FabricState::has_problem))) {
    *response.mutable_problem() = response.fabrics(0).problem();
  }
  call.Finish();
}

class ProbeJob : public Job {
 public:
  using Call = rpc::Call<v1::ProbeSaRequest, v1::ProbeSaResponse>;

  ProbeJob(Call call, Fabric& fabric)
      : probe_(fabric.timeline(), fabric.scheduler(), fabric.sa(), fabric.port().get(),
               {call.client(), Priority::kInteractive, call.StepDeadline()},
               [call](const SaQuality& quality) {
                 v1::ProbeSaResponse& out = call.response();
                 out.set_asked(quality.asked);
                 out.set_lost(quality.lost);
                 out.set_busy(quality.busy);
                 out.set_median_round_trip_us(quality.median_round_trip / 1us);
                 if (!quality.table.ok()) ToProto(quality.table, *out.mutable_table_error());
                 call.Finish();
               }) {}

 private:
  SaProbe probe_;
};

}  // namespace

void AddStatusService(Router& router, const Fabrics& fabrics) {
  router.AddLoopJob<ProbeJob>();
  router.Add<StatusCall>([&fabrics, started = std::chrono::steady_clock::now()](StatusCall call) {
    GetStatus(call, fabrics, started);
  });
}

}  // namespace ibfab::rpc
