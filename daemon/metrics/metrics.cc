#include "daemon/metrics/metrics.h"

#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include <future>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/api/api.h"
#include "common/text.h"
#include "daemon/events/monitor.h"
#include "daemon/paths/resolver.h"

namespace ibfab {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricFamily;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

double Seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

// The metrics of one scrape.
class Scrape {
 public:
  // A name that ends in "_total" is a counter's, and any other a gauge's.
  void Add(const char* name, const char* help, const Labels& labels, double value) {
    const bool counter = absl::EndsWith(name, "_total");
    ClientMetric& metric = New(name, help, counter ? MetricType::Counter : MetricType::Gauge);
    metric.label = labels;
    metric.counter.value = metric.gauge.value = value;
  }

  void Add(const char* name, const char* help, const Labels& labels, const SaLatency& latency) {
    ClientMetric& metric = New(name, help, MetricType::Histogram);
    metric.label = labels;
    metric.histogram.sample_sum = Seconds(latency.sum);
    for (size_t i = 0; i < latency.counts.size(); ++i) {
      metric.histogram.bucket.push_back({metric.histogram.sample_count += latency.counts[i],
                                         i < SaLatency::kBounds.size()
                                             ? Seconds(SaLatency::kBounds[i])
                                             : std::numeric_limits<double>::infinity()});
    }
  }

  std::vector<MetricFamily> families;

 private:
  ClientMetric& New(const char* short_name, const char* help, MetricType type) {
    const std::string name = absl::StrCat("ibfab_", short_name);
    auto family = std::ranges::find(families, name, &MetricFamily::name);
    if (family == families.end()) family = families.insert(family, {name, help, type});
    return family->metric.emplace_back();
  }
};

// What only the fabric's loop may read.
struct Counters {
  explicit Counters(Fabric& fabric)
      : mads(fabric.scheduler().counters()),
        sa(fabric.sa().latency()),
        cache(fabric.paths().cache().stats()),
        queries(fabric.paths().counters()),
        path_watches(fabric.paths().watches()),
        reports(fabric.events().subscription().counters()),
        events(fabric.events().log().last()) {}

  SchedulerCounters mads;
  SaLatency sa;
  PathCache::Stats cache;
  PathQueries::Counters queries;
  size_t path_watches;
  ReportCounters reports;
  uint64_t events;
};

void AddFabric(Fabric& fabric, Scrape& scrape) {
  const Labels labels = {{"fabric", Printable(fabric.name())}};
  const auto add = [&](const char* name, const char* help, const auto& value) {
    scrape.Add(name, help, labels, value);
  };
  const FabricStatus status = fabric.status();
  add("port_up", "1 while a local port is active and open.", status.port_problem.ok());
  add("sa_up", "1 while the SA answers.", status.sa_problem.ok());
  add("subscribed", "1 while subscribed to the SA's Reports.", status.reports_problem.ok());
  add("known_ports", "Ports in the node directory.", status.known_ports);
  add("loop_age_seconds", "Since the fabric's thread last turned; up to 1 when idle.",
      Seconds(Instant::clock::now() - fabric.last_turn()));

  std::promise<Counters> promise;
  std::future<Counters> future = promise.get_future();
  fabric.Post(
      [&fabric, promise = std::move(promise)]() mutable { promise.set_value(Counters(fabric)); });
  if (future.wait_for(1s) != std::future_status::ready) return;
  const auto [mads, sa, cache, queries, path_watches, reports, events] = future.get();

  add("mads_sent_total", "MADs sent.", mads.mads_sent);
  add("mads_received_total", "MADs received.", mads.mads_received);
  add("mad_retries_total", "Requests sent again.", mads.retries);
  add("mad_timeouts_total", "Attempts that got no reply in time.", mads.timeouts);
  add("mad_busy_replies_total", "Replies that said busy.", mads.busy_replies);
  add("mad_redirects_total", "Redirects followed.", mads.redirects);
  add("mad_bad_replies_total", "Replies from the wrong LID or for the wrong attribute.",
      mads.bad_replies);
  add("mads_in_flight", "Requests on the wire.", mads.in_flight);
  add("mads_queued", "Requests that wait for their turn.", mads.queued);
  add("mads_refused_total", "Requests refused because the queue was full.", mads.refused);
  add("rmpp_transfers_total", "RMPP transfers completed.", mads.transfers_done);
  add("rmpp_failures_total", "RMPP transfers that broke off.", mads.transfers_failed);
  add("sa_latency_seconds", "From queueing an SA query to its whole answer.", sa);
  add("path_cache_hits_total", "Pairs answered from the cache.", cache.hits);
  add("path_cache_misses_total", "Pairs not answered from the cache.", cache.misses);
  add("path_cache_paths", "Pairs in the cache, current or not.", cache.paths);
  add("path_cache_bytes", "The cache's memory.", cache.bytes);
  add("path_cache_evictions_total", "Rows dropped for want of memory.", cache.evicted_rows);
  add("path_cache_invalidations_total", "Times that every entry became suspect.",
      cache.invalidations);
  add("path_point_queries_total", "SA queries for one pair.", queries.points);
  add("path_table_queries_total", "SA queries for all paths from one source.", queries.tables);
  add("path_abandoned_tables_total", "Such tables that were refused or lost a segment.",
      queries.abandoned_tables);
  add("path_watches", "Path watches.", path_watches);
  add("reports_total", "Reports from the SA, without repeats.", reports.received);
  add("events_total", "Events logged.", events);
}

class Collector final : public prometheus::Collectable {
 public:
  Collector(const Fabrics& fabrics, const rpc::Server& server, const AuditFile& audit)
      : fabrics_(fabrics), server_(server), audit_(audit) {}

  std::vector<MetricFamily> Collect() const override {
    Scrape scrape;
    const std::vector<Fabric*> fabrics = fabrics_.All();
    scrape.Add("build_info", "The daemon's version.", {{"version", kVersion}}, 1);
    scrape.Add("fabrics", "Fabrics served.", {}, fabrics.size());
    scrape.Add("audit_log_up", "0 while the audit log cannot be written.", {}, audit_.healthy());
    for (Fabric* fabric : fabrics) AddFabric(*fabric, scrape);

    const rpc::CallCounts calls = server_.Counts();
    scrape.Add("rpcs_in_progress", "Calls and streams that are open.", {}, calls.in_progress);
    for (const auto& [kind, count] : calls.ended) {
      const std::string code = absl::AsciiStrToLower(absl::StatusCodeToString(kind.second));
      scrape.Add("rpcs_total", "Calls that have ended, refusals included.",
                 {{"method", kind.first}, {"code", code}}, count);
    }
    return std::move(scrape.families);
  }

 private:
  const Fabrics& fabrics_;
  const rpc::Server& server_;
  const AuditFile& audit_;
};

}  // namespace

absl::StatusOr<Connection> ServeMetrics(const MetricsSettings& settings, const Fabrics& fabrics,
                                        const rpc::Server& server, const AuditFile& audit) {
  if (settings.port == 0) return nullptr;
  struct Endpoint {
    std::shared_ptr<Collector> collector;
    std::optional<prometheus::Exposer> exposer;
  };
  const auto endpoint = std::make_shared<Endpoint>();
  endpoint->collector = std::make_shared<Collector>(fabrics, server, audit);
  const bool ipv6 = absl::StrContains(settings.address, ':');
  const std::string address =
      absl::StrCat(ipv6 ? "[" : "", settings.address, ipv6 ? "]:" : ":", settings.port);
  try {
    endpoint->exposer.emplace(std::vector<std::string>{"listening_ports", address, "num_threads",
                                                       "2", "request_timeout_ms", "5000"});
  } catch (const std::exception&) {
    return absl::UnavailableError(
        absl::StrCat("cannot serve metrics on ", address,
                     ": the port is in use, or the address is not this host's"));
  }
  endpoint->exposer->RegisterCollectable(endpoint->collector);
  return endpoint;
}

}  // namespace ibfab
