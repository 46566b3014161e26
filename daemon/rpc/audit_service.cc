#include "daemon/rpc/audit_service.h"

#include <google/protobuf/descriptor.h>

#include <future>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "daemon/audit/audit_search.h"
#include "daemon/rpc/audit_origin.h"
#include "daemon/rpc/expand.h"
#include "ibfab/v1/audit.pb.h"

namespace ibfab::rpc {
namespace {

AuditFilter FilterOf(const v1::SearchAuditRequest& request) {
  AuditFilter filter{.fabric = request.fabric(),
                     .event = request.event(),
                     .request = request.request(),
                     .text = request.text()};
  if (request.has_since()) {
    filter.since = absl::Now() - absl::Seconds(request.since().seconds()) -
                   absl::Nanoseconds(request.since().nanos());
  }
  if (request.has_uid()) filter.uid = request.uid();
  if (request.has_address()) filter.address = request.address();
  for (const std::string& device : request.devices()) filter.AddDevice(device);
  return filter;
}

// A gRPC thread must not wait for the disk, so each page is read on a thread of its own.
class SearchJob final : public Job {
 public:
  using Call = rpc::Call<v1::SearchAuditRequest, v1::SearchAuditResponse>;

  SearchJob(Call call, AuditFile& audit) : call_(call), audit_(audit) {
    if (static_cast<size_t>(call.request().devices_size()) > kMaxExpandedTargets) {
      call.Finish(
          absl::InvalidArgumentError(absl::StrCat("more than ", kMaxExpandedTargets, " devices")));
      return;
    }
    filter_ = FilterOf(call.request());
    ReadPage();
  }

  void OnWritable() override {
    if (!page_.valid()) return ReadPage();
    if (page_.wait_for(0s) != std::future_status::ready) return call_.WakeAfter(kPollTime);
    AuditSearch::Page page = page_.get();
    v1::SearchAuditResponse& response = call_.response();
    for (FoundRecord& record : page.records) {
      v1::AuditRecord& out = *response.add_records();
      out.set_json(std::move(record.json));
      out.set_time(std::move(record.time));
      out.set_who(std::move(record.who));
      out.set_event(std::move(record.event));
      out.set_device(std::move(record.device));
      out.set_summary(std::move(record.summary));
    }
    response.set_damaged_lines(page.damaged_lines);
    for (std::string& problem : page.problems) response.add_problems(std::move(problem));
    call_.Write();
    if (page.last) return call_.Finish();
    if (call_.writable()) ReadPage();
  }

 private:
  static constexpr Duration kPollTime = 1ms;

  void ReadPage() {
    page_ = std::async(std::launch::async, [this] {
      if (!search_) {
        audit_.AwaitNotes();
        search_.emplace(audit_.path(), std::move(filter_));
      }
      return search_->Next();
    });
    call_.WakeAfter(kPollTime);
  }

  Call call_;
  AuditFile& audit_;
  AuditFilter filter_;
  std::optional<AuditSearch> search_;
  std::future<AuditSearch::Page> page_;  // Last, as destroying it waits for its thread.
};

}  // namespace

void AddAuditService(Router& router, AuditFile& audit) {
  router.AddJob<SearchJob>(std::ref(audit));
  router.ObserveRefusals(
      [&audit](const Caller& caller, const Router::Route& route, const absl::Status& refusal) {
        AuditTrail(audit, OriginOf(caller)).Refuse(route.method->name(), refusal);
      });
}

}  // namespace ibfab::rpc
