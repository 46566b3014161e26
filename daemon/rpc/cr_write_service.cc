// WriteCr.

#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "daemon/config/config.h"
#include "daemon/cr/write_audit.h"
#include "daemon/cr/writer.h"
#include "daemon/rpc/audit_origin.h"
#include "daemon/rpc/convert.h"
#include "daemon/rpc/cr_job.h"
#include "daemon/rpc/cr_service.h"

namespace ibfab::rpc {
namespace {

static_assert(static_cast<int>(WriteOutcome::kNotSent) == v1::CR_OUTCOME_NOT_SENT &&
              static_cast<int>(WriteOutcome::kUnknown) == v1::CR_OUTCOME_UNKNOWN);

class WriteJob final : public CrJob {
 public:
  using Call = rpc::Call<v1::WriteCrRequest, v1::WriteCrResponse>;

  WriteJob(Call call, Fabric& fabric, AuditLog& audit)
      : CrJob(call, fabric, call.request().targets()),
        call_(call),
        trail_(StartAuditTrail(audit, call.caller(), fabric, call.request().reason())) {
    if (const absl::Status status = Parse(call.request()); !status.ok()) {
      Refuse(status);
    } else if (!call.config().allow_cr_writes) {
      Refuse(Fail(kWritesDisabled,
                  "CR-space writes, and reads that take a semaphore, are off on this daemon; they "
                  "need ibfabd --allow-cr-writes"));
    } else {
      FindDevices();
    }
  }

  void OnWritable() override {
    if (batch_) Drain();
  }

 private:
  absl::Status Parse(const v1::WriteCrRequest& request) {
    write_.take_semaphore = request.has_take_semaphore();
    write_.dry_run = request.dry_run();
    const absl::StatusOr<Carrier> carrier = CarrierOf(request.carrier());
    if (!carrier.ok()) return carrier.status();
    write_.carrier = *carrier;

    std::vector<CrRange> ranges;
    if (write_.take_semaphore) ranges.push_back({request.take_semaphore(), 1});
    for (const v1::CrBlock& block : request.blocks()) {
      if (block.values().empty()) return absl::InvalidArgumentError("a block has no values");
      ranges.push_back({block.address(), static_cast<uint32_t>(block.values_size())});
    }
    if (write_.take_semaphore && ranges.size() > 1) {
      return absl::InvalidArgumentError("a request either writes or takes a semaphore, not both");
    }
    auto addresses = ListAddresses(ranges, *carrier, kMaxWriteDwords);
    if (!addresses.ok()) return addresses.status();
    write_.addresses = *std::move(addresses);
    for (const v1::CrBlock& block : request.blocks()) {
      write_.values.insert(write_.values.end(), block.values().begin(), block.values().end());
    }

    if (request.has_mask()) write_.mask = request.mask();
    write_.expected_values.assign(request.expected_values().begin(),
                                  request.expected_values().end());
    write_.verify = request.verify();
    write_.repeatable = request.repeatable();
    for (const uint64_t guid : request.expected_guids()) write_.expected_guids.insert(Guid{guid});
    if (!request.chip().empty()) {
      const absl::StatusOr<HardwareId> chip = ParseHardwareId(request.chip());
      if (!chip.ok()) return chip.status();
      write_.chip = *chip;
    }
    if (request.reason().size() > kMaxAuditReasonBytes) {
      return absl::InvalidArgumentError(
          absl::StrCat("the reason is longer than ", kMaxAuditReasonBytes, " bytes"));
    }
    return write_.Validate(/*devices=*/1);
  }

  void Refuse(const absl::Status& why) override {
    std::vector<std::string> targets;
    for (const v1::Target& target : call_.request().targets())
      targets.push_back(LabelOf(target, {}));
    AuditRefusal(*trail_, write_, targets, why);
    trail_->Commit([this, why](const absl::Status&) { call_.Finish(why); });
  }

  void Start(std::vector<CrDevice> devices) override {
    CrWriter& writer = fabric().cr_writer();
    absl::Status status = write_.Validate(devices.size());
    status.Update(writer.CheckRoom());
    if (!status.ok()) return Refuse(status);
    // A device keeps its old values, its new ones and what it read back.
    if (!Reserve(devices.size(), 3 * devices.size() * write_.addresses.size())) return;
    write_.terms = TermsFor(devices.size(), write_.addresses.size());
    batch_ = writer.Start(std::move(devices), std::move(write_), std::move(trail_));
    progressed_ = batch_->progressed.Connect([this] { Drain(); });
  }

  void Drain() {
    if (!batch_->refusal().ok()) {
      if (batch_->done() || batch_->past_deadline()) call_.Finish(batch_->refusal());
      return;
    }
    while (call_.writable()) {
      v1::WriteCrResponse& response = call_.response();
      for (size_t bytes = 0; bytes < kCrMessageBytes && sent_ < batch_->size(); ++sent_) {
        const std::optional<CrWriteResult> result = batch_->result(sent_);
        if (!result) break;
        bytes += Add(batch_->device(sent_), *result, *response.add_results());
      }
      // The call ends only once the outcomes are in the log, where the caller may look next.
      const bool last = sent_ == batch_->size() && (batch_->done() || batch_->past_deadline());
      if (!last && response.results().empty() && batch_->finished() == told_finished_) return;
      told_finished_ = batch_->finished();
      response.mutable_progress()->set_finished(told_finished_);
      response.mutable_progress()->set_total(batch_->size());
      response.set_fabric(fabric().name());
      if (last && !batch_->audit_problem().ok()) {
        ibfab::ToProto(batch_->audit_problem(), *response.mutable_audit_error());
      }
      call_.Write();
      if (last) return call_.Finish();
    }
  }

  static size_t Add(const CrDevice& device, const CrWriteResult& result, v1::CrWriteResult& out) {
    ToProto(device, *out.mutable_device());
    if (!result.status.ok()) ibfab::ToProto(result.status, *out.mutable_error());
    out.set_outcome(static_cast<v1::CrOutcome>(result.outcome));
    out.set_dwords_written(result.dwords_written);
    if (result.chip) ToProto(*result.chip, *out.mutable_chip());
    out.mutable_old_values()->Add(result.old_values.begin(), result.old_values.end());
    out.set_same_as_lid(Raw(result.same_as));
    out.set_node_guid(Raw(result.node_guid));
    return out.ByteSizeLong();
  }

  Call call_;
  std::unique_ptr<AuditTrail> trail_;  // These two pass to the batch.
  CrWrite write_;                      //
  CrWriter::Handle batch_;
  Connection progressed_;
  size_t sent_ = 0;
  size_t told_finished_ = 0;
};

}  // namespace

void AddCrWrites(Router& router, AuditLog& audit) { router.AddLoopJob<WriteJob>(std::ref(audit)); }

}  // namespace ibfab::rpc
