#include "client/cli/doctor_checks.h"

#include <thread>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "ibfab/v1/cr.pb.h"
#include "ibfab/v1/events.pb.h"

namespace ibfab::cli {
namespace {

using Targets = google::protobuf::RepeatedPtrField<v1::Target>;

constexpr uint64_t kSlowSaUs = 100'000;
constexpr int64_t kRecentSeconds = 600;
// After an outage the daemon catches up by asking, and no Report is missing.
constexpr int64_t kCatchUpSeconds = 15;

class FabricChecks {
 public:
  FabricChecks(Session& session, const v1::FabricState& fabric, const Targets& targets)
      : session_(session), fabric_(fabric), port_(fabric.port()), targets_(targets) {}

  // Each returns its finding without the check's name.

  absl::StatusOr<Finding> Device() {
    if (!fabric_.has_port() || port_.state() == "gone") return Problem("no_device");
    if (Because("cannot_open_device")) return Problem("cannot_open_device");
    return Fine("port ", port_.name(), " exists");
  }

  absl::StatusOr<Finding> Permissions() {
    if (Because("no_permission")) {
      return Problem("no_permission",
                     "The package's udev rule gives the devices to the group ibfab. Apply it with "
                     "`udevadm trigger --subsystem-match=infiniband_mad`.");
    }
    if (port_.state() != "active") return Fine("not tried until the port is active");
    return Fine("the daemon has opened its umad device");
  }

  absl::StatusOr<Finding> Link() {
    return Because("port_down") ? Problem("link_down") : Fine("the link is up");
  }

  absl::StatusOr<Finding> Sm() {
    if (Because("no_sm")) return Problem("no_sm");
    return Fine("the SM at LID ", port_.sm_lid(), " gave the port LID ", port_.lid());
  }

  absl::StatusOr<Finding> Sa() {
    if (Because("sm_key_rejected")) return Fine("it answers without a key");
    if (fabric_.has_problem()) return Problem(fabric_.problem().reason());

    v1::ProbeSaRequest request;
    v1::ProbeSaResponse sa;
    request.set_fabric(fabric_.name());
    if (auto status = session_.client().Call(request, &sa, session_.call_options()); !status.ok()) {
      return status;
    }
    if (sa.lost() == sa.asked()) {
      return Fault("sa_not_answering", "the SA has stopped answering",
                   "Check that the subnet manager is running, and look in its log.");
    }
    if (sa.lost() > 0) {
      return Fault("packet_loss", absl::StrCat("one of ", sa.asked(), " queries got no answer"),
                   "The daemon retries, but tables are slow. Look for a bad link between this host "
                   "and the SM with `ibqueryerrors`, and for dropped queries in the SM's log.");
    }
    if (sa.busy() > 0) {
      return Fault("sa_busy", "the SA answers that it is busy",
                   "The daemon backs off. Find out who else is loading the SA, or lower "
                   "paths.sa_paths_per_second.");
    }
    if (sa.median_round_trip_us() > kSlowSaUs) {
      return Fault("sa_slow",
                   absl::StrCat("an answer takes ", sa.median_round_trip_us() / 1000, " ms"),
                   "Check the load on the SM's host, and whether the SM keeps sweeping.");
    }
    if (sa.has_table_error()) {
      return Fault("tables_refused", "a table of paths failed: " + sa.table_error().message(),
                   "Paths still resolve, one query for each. Check the SM's limits on queries.");
    }
    return Fine("it answered all of ", sa.asked(), " queries, in ", sa.median_round_trip_us(),
                " us each, and a table");
  }

  absl::StatusOr<Finding> Keys() {
    if (Because("sm_key_rejected")) {
      return Problem("sm_key_rejected", "Correct the sm_key_file, and reload the daemon.");
    }
    return Fine(fabric_.has_sm_key() ? "the SA accepts the SM_Key" : "no SM_Key is configured");
  }

  absl::StatusOr<Finding> Subscription() {
    const std::string late = "Until then the daemon polls, and hears of changes seconds late.";
    if (fabric_.has_events_problem()) {
      const v1::Error& why = fabric_.events_problem();
      return Fault(why.reason(), why.message(),
                   (why.reason() == "reports_taken"
                        ? "Stop the other subscriber, such as a second ibfabd; `fuser -v "
                          "/dev/infiniband/umad*` lists the candidates. "
                        : "Check that the SM allows subscriptions. ") +
                       late);
    }
    if (fabric_.events() != "subscribed") {
      return Fault("not_subscribed", "the SA has not confirmed the subscription",
                   "Look in the SM's log. " + late);
    }
    const absl::StatusOr<bool> missed = MissedLatestReport();
    if (!missed.ok()) return missed.status();
    if (!*missed) return Fine("subscribed to the SA's Reports");
    return Fault("reports_lost", "a port came or went, and no Report said so",
                 "Check that the daemon's port is a full member of a partition with that port "
                 "(`ibfab events` names it), and look for send errors in the SM's log. " +
                     late);
  }

  absl::StatusOr<Finding> Devices() {
    const auto results = ReadChipIds(targets_, v1::CR_CARRIER_UNSPECIFIED);
    if (!results.ok()) return results.status();
    const auto bad = absl::c_find_if(*results, std::mem_fn(&v1::CrReadResult::has_error));
    if (bad == results->end()) return Fine("CR-space can be read on ", results->size(), " of them");

    const std::string& reason = bad->error().reason();
    const std::string text = bad->device().target() + ": " + bad->error().message();
    if (reason == "cr_locked") return Fault(reason, text, "Unlock it with the vendor's tools.");
    if (reason == "unknown_target") {
      return Fault(reason, text, "Check its name and its cable; `ibfab events` shows if it left.");
    }
    if (bad->device().lid() == 0) return Fault(reason, text);

    Targets device;
    device.Add()->set_lid(bad->device().lid());
    const auto by_smp = ReadChipIds(device, v1::CR_CARRIER_SMP);
    if (!by_smp.ok()) return by_smp.status();
    const bool smp_works = !by_smp->at(0).has_error();
    if (reason != "no_answer") {
      return Fault(reason, text, smp_works ? "Use --carrier smp, which it answers." : "");
    }
    if (smp_works) {
      return Fault("vendor_key", bad->device().target() + " answers SMPs but not vendor MADs",
                   "It probably wants a vendor key: set cr.vendor_key_file or cr.guid2vskey.");
    }
    return Fault("device_silent", text,
                 "Check that it is up. If the SM uses keys, set cr.guid2vskey or cr.guid2mkey.");
  }

 private:
  static Finding Fine(const auto&... words) { return {.text = absl::StrCat(words...)}; }

  static Finding Fault(std::string reason, std::string text, std::string advice = "") {
    return {.text = std::move(text), .reason = std::move(reason), .advice = std::move(advice)};
  }

  // The daemon's own words say what to do.
  Finding Problem(std::string reason, std::string advice = "") const {
    return Fault(std::move(reason), fabric_.problem().message(), std::move(advice));
  }

  bool Because(absl::string_view reason) const { return fabric_.problem().reason() == reason; }

  template <typename Response, typename Request>
  absl::Status Stream(Request& request, auto on_response) {
    request.set_fabric(fabric_.name());
    const auto stream = session_.client().Open(request, session_.call_options());
    for (Response response; stream->Read(&response);) on_response(response);
    return stream->Finish();
  }

  absl::StatusOr<bool> MissedLatestReport() {
    v1::ListEventsRequest request;
    request.mutable_since()->set_seconds(kRecentSeconds);
    int64_t excused_until = 0;
    bool missed = false;
    const absl::Status status = Stream<v1::ListEventsResponse>(request, [&](const auto& response) {
      for (const v1::Event& event : response.events()) {
        const v1::EventType type = event.type();
        if (type == v1::EVENT_TYPE_PORT_UP || type == v1::EVENT_TYPE_PORT_DOWN) {
          missed =
              event.source() == v1::Event::SOURCE_QUERY && event.time().seconds() > excused_until;
        } else if (type == v1::EVENT_TYPE_SM_CHANGED || type == v1::EVENT_TYPE_SA_UP) {
          missed = false;
          excused_until = event.time().seconds() + kCatchUpSeconds;
        }
      }
    });
    if (!status.ok()) return status;
    return missed;
  }

  absl::StatusOr<std::vector<v1::CrReadResult>> ReadChipIds(const Targets& targets,
                                                            v1::CrCarrier carrier) {
    constexpr uint32_t kChipAddress = 0xf0014;
    v1::ReadCrRequest request;
    *request.mutable_targets() = targets;
    request.add_ranges()->set_address(kChipAddress);
    request.set_carrier(carrier);
    std::vector<v1::CrReadResult> results;
    const absl::Status status = Stream<v1::ReadCrResponse>(request, [&](const auto& response) {
      results.insert(results.end(), response.results().begin(), response.results().end());
    });
    if (!status.ok()) return status;
    return results;
  }

  Session& session_;
  const v1::FabricState& fabric_;
  const v1::HostPort& port_;
  const Targets& targets_;
};

}  // namespace

absl::StatusOr<v1::GetStatusResponse> SettledStatus(Session& session) {
  const Instant enough = Instant::clock::now() + 2s;
  const auto settling = [](const v1::FabricState& fabric) {
    return fabric.has_problem() ? fabric.problem().reason() == "sa_not_answering"
                                : fabric.events() == "waiting";
  };
  v1::GetStatusRequest request;
  v1::GetStatusResponse response;
  while (true) {
    if (absl::Status status = session.Call(request, &response); !status.ok()) return status;
    if (absl::c_none_of(response.fabrics(), settling) || Instant::clock::now() > enough) break;
    std::this_thread::sleep_for(50ms);
  }
  return response;
}

Finding CheckDaemon(Session& session, const absl::StatusOr<v1::GetStatusResponse>& status) {
  if (status.ok()) {
    return {"daemon", absl::StrCat("ibfabd ", status->version(), " at ", session.client().server(),
                                   " knows you as ", status->role())};
  }
  const absl::Status& why = status.status();
  return {"daemon", std::string(why.message()), ReasonOf(why),
          absl::IsPermissionDenied(why)
              ? ""
              : "Start it with `systemctl start ibfabd`, and if that fails read `journalctl -u "
                "ibfabd`. For a daemon elsewhere, give --server."};
}

Finding ExplainNoFabric(const v1::GetStatusResponse& status) {
  const std::string& text = status.problem().message();
  if (status.problem().reason() != "no_fabric") return {"device", text, status.problem().reason()};
  const auto any_port = [&](auto test) {
    return absl::c_any_of(status.ports(), [&](const v1::HostPort& port) {
      return port.infiniband() && test(port.state());
    });
  };
  if (any_port([](const std::string& state) { return state != "down"; })) {
    return {"sm", text, "no_sm"};
  }
  if (any_port([](const std::string&) { return true; })) return {"link", text, "link_down"};
  return {"device", text, "no_device"};
}

absl::Status CheckFabric(Session& session, const v1::FabricState& fabric, const Targets& targets,
                         absl::FunctionRef<void(const Finding&)> report) {
  using Check = absl::StatusOr<Finding> (FabricChecks::*)();
  std::vector<std::pair<const char*, Check>> order = {
      {"device", &FabricChecks::Device},
      {"permissions", &FabricChecks::Permissions},
      {"link", &FabricChecks::Link},
      {"sm", &FabricChecks::Sm},
      {"sa", &FabricChecks::Sa},
      {"keys", &FabricChecks::Keys},
      {"subscription", &FabricChecks::Subscription}};
  if (!targets.empty()) order.emplace_back("targets", &FabricChecks::Devices);

  FabricChecks checks(session, fabric, targets);
  for (const auto& [name, check] : order) {
    absl::StatusOr<Finding> finding = (checks.*check)();
    if (!finding.ok()) return finding.status();
    finding->check = name;
    report(*finding);
    if (!finding->ok()) break;
  }
  return absl::OkStatus();
}

}  // namespace ibfab::cli
