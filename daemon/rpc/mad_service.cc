#include "daemon/rpc/mad_service.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "daemon/directory/node_wait.h"
#include "daemon/fabric/fabric.h"
#include "daemon/records/raw_get.h"
#include "daemon/rpc/convert.h"
#include "daemon/rpc/expand.h"

namespace ibfab::rpc {
namespace {

// Enough to fill the scheduler's windows, and little of its queue.
constexpr size_t kWindow = 256;

bool IsPlainLid(const v1::Target& given) {
  const absl::StatusOr<Target> target = FromProto(given);
  return target.ok() && std::holds_alternative<Lid>(*target);
}

class GetJob : public Job {
 public:
  using Call = rpc::Call<v1::GetMadsRequest, v1::GetMadsResponse>;

  GetJob(Call call, Fabric& fabric) : call_(call), fabric_(fabric) {
    const auto& targets = call.request().targets();
    const absl::StatusOr<Mad> mad = MakeRawGet(call.request());
    if (!mad.ok() || targets.empty()) {
      call.Finish(mad.ok() ? absl::InvalidArgumentError("there are no targets") : mad.status());
      return;
    }
    mad_ = *mad;
    if (std::all_of(targets.begin(), targets.end(), IsPlainLid)) {
      Start(fabric.directory().Snapshot());  // These work with the SM down.
      return;
    }
    wait_.emplace(
        fabric.timeline(), fabric.directory(), fabric.sa(), call.StepDeadline(),
        [this](auto nodes) { nodes.ok() ? Start(*nodes) : call_.Finish(nodes.status()); });
  }

 private:
  void Start(const std::shared_ptr<const NodeMap>& nodes) {
    auto items = ExpandTargets(call_.request().targets(), nodes.get());
    if (!items.ok()) return call_.Finish(items.status());
    for (Match& match : *items) {
      v1::GetMadsResponse::Result& result = *call_.response().add_results();
      result.set_target(match.label);
      result.set_lid(Raw(match.lid));
      if (match.status.ok() && match.lid == Lid{}) {
        match.status = Fail(kUnknownTarget, absl::StrCat("no port is known as ", match.label));
      }
      if (!match.status.ok()) ToProto(match.status, *result.mutable_error());
      gids_.push_back(match.port != nullptr ? std::optional(match.gid) : std::nullopt);
    }
    call_.Hold(gids_.size() * 2 * kMadSize);
    tickets_.resize(gids_.size());
    Pump();
  }

  void Pump() {
    const Priority priority = gids_.size() > kWindow ? Priority::kBulk : Priority::kInteractive;
    for (; next_ < gids_.size() && unanswered_ < kWindow; ++next_) {
      v1::GetMadsResponse::Result* result = call_.response().mutable_results(next_);
      if (result->has_error()) continue;
      ++unanswered_;
      tickets_[next_] = fabric_.scheduler().Submit(
          {.to = fabric_.port().get().AddressOf(Lid(result->lid()), gids_[next_]),
           .mad = mad_,
           .terms = {call_.client(), priority, call_.StepDeadline()}},
          [this, result](const Outcome& outcome) { OnOutcome(outcome, *result); });
    }
    if (unanswered_ == 0) call_.Finish();
  }

  void OnOutcome(const Outcome& outcome, v1::GetMadsResponse::Result& result) {
    if (const absl::StatusOr<Bytes> data = RawGetData(outcome); data.ok()) {
      result.set_data(data->data(), data->size());
    } else {
      ToProto(data.status(), *result.mutable_error());
    }
    --unanswered_;
    Pump();
  }

  Call call_;
  Fabric& fabric_;
  Mad mad_;
  std::optional<NodeWait> wait_;
  std::vector<std::optional<Gid>> gids_;
  std::vector<Ticket> tickets_;
  size_t next_ = 0;
  size_t unanswered_ = 0;
};

}  // namespace

void AddMadService(Router& router) { router.AddLoopJob<GetJob>(); }

}  // namespace ibfab::rpc
