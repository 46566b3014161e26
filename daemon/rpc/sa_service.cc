#include "daemon/rpc/sa_service.h"

#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "daemon/config/config.h"
#include "daemon/directory/node_wait.h"
#include "daemon/fabric/fabric.h"
#include "daemon/records/table_query.h"
#include "daemon/rpc/audit_origin.h"
#include "daemon/rpc/expand.h"

namespace ibfab::rpc {
namespace {

// Decoding this much takes about half a millisecond. Then the loop's other work has its turn.
constexpr size_t kChunkBytes = 48 << 10;
constexpr size_t kChunkRecords = 768;

// An empty response tells the caller that a slow query, or one that matches little, is alive.
constexpr Duration kHeartbeat = 5s;

// Streams what a TableReader fetches, as fast as the caller reads.
class TableJob : public Job {
 public:
  void OnWritable() override { NextTurn(); }

 protected:
  TableJob(UntypedCall call, Fabric& fabric)
      : fabric_(fabric),
        call_(call),
        chunk_(fabric.timeline(), [this] { WriteChunk(); }),
        heartbeat_(fabric.timeline(), [this] { Write(); }) {}

  void Read(TablePlan plan) {
    const bool bulk = plan.survey_from || plan.outer.size() > 1 || plan.inner.size() > 1;
    const auto terms = [this, priority = bulk ? Priority::kBulk : Priority::kInteractive] {
      // A transfer that keeps moving may take as long as it needs.
      const bool answering = fabric_.sa().health().ok();
      return Terms{call_.client(), priority, answering ? call_.deadline() : call_.StepDeadline()};
    };
    reader_.emplace(fabric_.timeline(), fabric_.sa(), fabric_.table_budget(), std::move(plan),
                    terms, [this] { chunk_.Soon(); });
    heartbeat_.After(kHeartbeat);
  }

  Fabric& fabric_;

 private:
  // Returns whether it added the record to the response.
  virtual bool Offer(Bytes record) = 0;
  virtual absl::Status Conclude(const absl::Status& status) = 0;

  // Unlike Soon(), this lets the loop look at its descriptors first.
  void NextTurn() { chunk_.After(1ns); }

  void Write() {
    if (call_.writable()) call_.Write();
    heartbeat_.After(kHeartbeat);
  }

  void WriteChunk() {
    if (!reader_ || !call_.writable()) return;
    bool added = false;
    bool more = true;
    for (size_t bytes = 0, count = 0; more && bytes < kChunkBytes && count < kChunkRecords;) {
      const Bytes record = reader_->Next();
      more = !record.empty();
      added = (more && Offer(record)) || added;
      bytes += record.size();
      ++count;
    }
    if (added) Write();
    if (reader_->finished()) {
      call_.Finish(Conclude(reader_->status()));
      reader_.reset();
    } else if (more) {
      NextTurn();
    }
  }

  UntypedCall call_;
  Timer chunk_;
  Timer heartbeat_;
  std::optional<TableReader> reader_;
};

class QueryJob : public TableJob {
 public:
  using Call = rpc::Call<v1::QuerySaRequest, v1::QuerySaResponse>;

  QueryJob(Call call, Fabric& fabric) : TableJob(call, fabric), call_(call) {
    wait_.emplace(fabric.timeline(), fabric.directory(), fabric.sa(), call.StepDeadline(),
                  [this](auto nodes) { Start(std::move(nodes)); });
  }

 private:
  void Start(absl::StatusOr<std::shared_ptr<const NodeMap>> nodes) {
    if (!nodes.ok()) return call_.Finish(nodes.status());
    nodes_ = *std::move(nodes);
    auto targets = ExpandTargets(call_.request().targets(), nodes_.get());
    auto sources = ExpandTargets(call_.request().sources(), nodes_.get());
    if (!targets.ok()) return call_.Finish(targets.status());
    if (!sources.ok()) return call_.Finish(sources.status());
    auto query = TableQuery::Make(
        call_.request(), *nodes_,
        {.admin = call_.role() == Role::kAdmin,
         .daemon_has_key = fabric_.sa().has_key(),
         .local_gid = fabric_.port().get().gid,
         .max_multipath_gids = static_cast<size_t>(call_.config().max_multipath_gids),
         .targets = *std::move(targets),
         .sources = *std::move(sources)});
    if (!query.ok()) return call_.Finish(query.status());
    Read(query_.emplace(*std::move(query)).plan());
  }

  bool Offer(Bytes record) override { return query_->Offer(record, call_.response()); }
  absl::Status Conclude(const absl::Status& status) override { return query_->Outcome(status); }

  Call call_;
  std::optional<NodeWait> wait_;
  std::shared_ptr<const NodeMap> nodes_;
  std::optional<TableQuery> query_;
};

absl::StatusOr<SaQuery> FromProto(const v1::RawSaRequest& request) {
  if (request.method() == v1::RawSaRequest::METHOD_UNSPECIFIED ||
      !v1::RawSaRequest::Method_IsValid(request.method())) {
    return absl::InvalidArgumentError("the request needs one of the SA's methods");
  }
  if (request.attribute() > Mad::kAttribute.ones()) {
    return absl::InvalidArgumentError("an attribute has 16 bits");
  }
  constexpr size_t kLargestMultiPathRecord = 24 + 2 * 255 * 16;
  const auto method = Method(request.method());
  const size_t room =
      method == Method::kGetMulti ? kLargestMultiPathRecord : kMadSize - kSaDataOffset;
  if (request.data().size() > room) {
    return absl::InvalidArgumentError(absl::StrCat("this method takes at most ", room, " bytes"));
  }
  return SaQuery{
      .method = method,
      .attribute = static_cast<uint16_t>(request.attribute()),
      .modifier = request.modifier(),
      .mask = request.component_mask(),
      .record = {request.data().begin(), request.data().end()},
      .key = request.has_sm_key() ? std::optional(SmKey{request.sm_key()}) : std::nullopt};
}

class RawJob : public TableJob {
 public:
  using Call = rpc::Call<v1::RawSaRequest, v1::RawSaResponse>;

  RawJob(Call call, Fabric& fabric, AuditLog& audit) : TableJob(call, fabric), call_(call) {
    auto query = FromProto(call.request());
    if (!query.ok()) {
      call.Finish(query.status());
    } else if (query->method == Method::kSet || query->method == Method::kDelete) {
      AuditThenSend(audit, *std::move(query));
    } else {
      Read({.query = *std::move(query)});
    }
  }

  ~RawJob() override { NoteOutcome(absl::CancelledError("the caller went away")); }

 private:
  absl::string_view action() const {
    return call_.request().method() == v1::RawSaRequest::METHOD_SET ? "sa_set" : "sa_delete";
  }

  void AuditThenSend(AuditLog& audit, SaQuery query) {
    trail_ = StartAuditTrail(audit, call_.caller(), fabric_);
    trail_->Add(action(), [&](JsonLine& line) {
      line.Add("attribute", query.attribute).Add("modifier", query.modifier);
      line.Add("component_mask", JsonLine::Hex64{query.mask});
      line.Add("data",
               absl::BytesToHexString(WithoutKeys(query.attribute, call_.request().data())));
    });
    trail_->Commit([this, query = std::move(query)](const absl::Status& logged) mutable {
      if (!logged.ok()) return call_.Finish(logged);
      under_way_ = true;
      Read({.query = std::move(query)});
    });
  }

  // Only the SA's answer shows whether the change was made.
  void NoteOutcome(const absl::Status& status) {
    if (!std::exchange(under_way_, false)) return;
    trail_->Note("outcome", [&](JsonLine& line) {
      line.Add("action", action());
      line.Add("outcome", status.ok() ? "done" : Is(status, kSaStatus) ? "rejected" : "unknown");
      AddAuditError(line, status);
    });
  }

  bool Offer(Bytes record) override {
    call_.response().add_records(record.data(), record.size());
    return true;
  }

  absl::Status Conclude(const absl::Status& status) override {
    NoteOutcome(status);
    return status;
  }

  Call call_;
  std::unique_ptr<AuditTrail> trail_;
  bool under_way_ = false;
};

}  // namespace

void AddSaService(Router& router, AuditLog& audit) {
  router.AddLoopJob<QueryJob>();
  router.AddLoopJob<RawJob>(std::ref(audit));
  router.FollowSa<QueryJob::Call>();
}

}  // namespace ibfab::rpc
