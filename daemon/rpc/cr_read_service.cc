// ReadCr, IdentifyCr and WatchCr.

#include <algorithm>
#include <optional>
#include <random>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "daemon/cr/read_batch.h"
#include "daemon/cr/watch.h"
#include "daemon/cr/write_audit.h"
#include "daemon/rpc/audit_origin.h"
#include "daemon/rpc/convert.h"
#include "daemon/rpc/cr_job.h"
#include "daemon/rpc/cr_service.h"
#include "daemon/rpc/watch_stream.h"

namespace ibfab::rpc {
namespace {

void AuditSemaphoreRefusal(AuditLog& audit, UntypedCall call, Fabric& fabric, uint32_t address,
                           const std::string& target, const absl::Status& why) {
  AuditRefusal(*StartAuditTrail(audit, call.caller(), fabric),
               {.addresses = {address}, .take_semaphore = true}, {target}, why);
}

// Streams the results of a ReadBatch as fast as the caller takes them.
template <typename Request, typename Response>
class BatchJob : public CrJob {
 public:
  using Call = rpc::Call<Request, Response>;

  void OnWritable() override {
    if (batch_) Drain();
  }

 protected:
  BatchJob(Call call, Fabric& fabric)
      : CrJob(call, fabric, call.request().targets()), call_(call) {}

  void Run(absl::StatusOr<CrRead> read) {
    if (!read.ok()) return Refuse(read.status());
    read_ = *std::move(read);
    FindDevices();
  }

  // Adds to the response, and returns roughly how many bytes.
  virtual size_t Add(const CrDevice& device, const CrReading& reading) = 0;

  const Call& call() const { return call_; }

 private:
  void Start(std::vector<CrDevice> devices) override {
    const size_t dwords = read_.addresses.size();
    const size_t buffered = std::min(devices.size() * dwords, ReadBatch::kBufferBytes / 4 + dwords);
    // The addresses take as much as one result, and so does the one being sent.
    if (!Reserve(devices.size(), buffered + 2 * dwords)) return;
    read_.terms = TermsFor(devices.size(), dwords);
    batch_.emplace(fabric().cr_link(), std::move(devices), std::move(read_), [this] { Drain(); });
  }

  void Drain() {
    while (call_.writable()) {
      size_t bytes = 0;
      while (bytes < kCrMessageBytes) {
        const std::optional<ReadBatch::Result> result = batch_->Take();
        if (!result) break;
        bytes += Add(result->device, result->reading);
      }
      if (bytes == 0 && batch_->finished() == told_finished_) return;
      told_finished_ = batch_->finished();
      call_.response().mutable_progress()->set_finished(told_finished_);
      call_.response().mutable_progress()->set_total(batch_->size());
      call_.Write();
      if (batch_->all_taken()) return call_.Finish();
    }
  }

  Call call_;
  CrRead read_;
  std::optional<ReadBatch> batch_;
  size_t told_finished_ = 0;
};

class ReadJob final : public BatchJob<v1::ReadCrRequest, v1::ReadCrResponse> {
 public:
  ReadJob(Call call, Fabric& fabric, AuditLog& audit) : BatchJob(call, fabric), audit_(audit) {
    Run(ReadOf(call.request().ranges(), call.request().carrier(), kMaxReadDwords));
  }

 private:
  size_t Add(const CrDevice& device, const CrReading& reading) override {
    if (Is(reading.status, kSemaphore) && !std::exchange(audited_, true)) {
      AuditSemaphoreRefusal(audit_, call(), fabric(), call().request().ranges(0).address(),
                            device.label, reading.status);
    }
    for (size_t first = 0;; call().Write()) {
      v1::CrReadResult& out = *call().response().add_results();
      const size_t bytes = ToProto(device, reading, first, out);
      if (!out.continued()) return bytes;
      first += out.values_size();
    }
  }

  AuditLog& audit_;
  bool audited_ = false;
};

class IdentifyJob final : public BatchJob<v1::IdentifyCrRequest, v1::IdentifyCrResponse> {
 public:
  IdentifyJob(Call call, Fabric& fabric) : BatchJob(call, fabric) {
    const absl::StatusOr<Carrier> carrier = CarrierOf(call.request().carrier());
    if (carrier.ok()) {
      Run(CrRead{.carrier = *carrier, .addresses = {kChipAddress}, .firmware = true});
    } else {
      Refuse(carrier.status());
    }
  }

 private:
  size_t Add(const CrDevice& device, const CrReading& reading) override {
    v1::CrIdentity& out = *call().response().add_results();
    ToProto(device, *out.mutable_device());
    if (reading.status.ok()) {
      ToProto(Chip::FromRegister(reading.values[0]), *out.mutable_chip());
    } else {
      ibfab::ToProto(reading.status, *out.mutable_error());
    }
    if (reading.firmware && reading.firmware->ok()) {
      const Firmware& firmware = **reading.firmware;
      out.mutable_firmware()->set_version(firmware.version);
      out.mutable_firmware()->set_psid(firmware.psid);
      out.mutable_firmware()->set_device_id(firmware.device_id);
      out.mutable_firmware()->set_uptime_seconds(firmware.uptime_seconds);
    } else if (reading.firmware) {
      ibfab::ToProto(reading.firmware->status(), *out.mutable_firmware_error());
    }
    return out.ByteSizeLong();
  }
};

class WatchJob final : public CrJob {
 public:
  using Call = rpc::Call<v1::WatchCrRequest, v1::WatchCrResponse>;

  WatchJob(Call call, Fabric& fabric, AuditLog& audit)
      : CrJob(call, fabric, call.request().targets()),
        call_(call),
        audit_(audit),
        stream_(call, fabric.timeline(), uint64_t{std::random_device()()} + 1),
        stalled_(fabric.timeline(), [this] { watch_.reset(); }) {
    const v1::WatchCrRequest& request = call.request();
    if (request.interval_ms() != 0) interval_ = std::chrono::milliseconds(request.interval_ms());
    absl::StatusOr<CrRead> read = ReadOf(request.ranges(), request.carrier(), kMaxWatchDwords);
    if (!read.ok()) {
      Refuse(read.status());
    } else if (interval_ < kShortestWatchInterval) {
      Refuse(absl::InvalidArgumentError("the interval must be at least 10 ms"));
    } else {
      read_ = *std::move(read);
      read_.terms = {call.client(), Priority::kBulk};
      FindDevices();
    }
  }

  void OnWritable() override {
    stalled_.Cancel();
    if (watch_) return Drain();
    if (directory_changed_ == nullptr) return;
    stream_.WriteGap(v1::Gap::REASON_FELL_BEHIND);
    synced_ = false;
    Follow(fabric().directory().Snapshot().get());
  }

 private:
  void Start(std::vector<CrDevice> devices) override {
    if (!Admit(devices.size())) return;
    stream_.StartAfresh();
    directory_changed_ =
        fabric().directory().changed.Connect([this](const NodeMap*, const NodeMap& nodes) {
          if (watch_) Follow(&nodes);
        });
    Watch(std::move(devices));
  }

  void Follow(const NodeMap* nodes) {
    absl::StatusOr<std::vector<CrDevice>> devices = DevicesIn(nodes);
    if (!devices.ok()) return Refuse(devices.status());
    if (!Admit(devices->size())) return;
    watch_ ? watch_->Retarget(*std::move(devices)) : Watch(*std::move(devices));
  }

  bool Admit(size_t devices) {
    const size_t dwords = devices * read_.addresses.size();
    if (dwords <= kMaxBatchWatchDwords) return Reserve(devices, dwords);
    Refuse(absl::InvalidArgumentError(absl::StrFormat(
        "a watch may sample %d dwords in all, and this one has %d", kMaxBatchWatchDwords, dwords)));
    return false;
  }

  void Watch(std::vector<CrDevice> devices) {
    watch_.emplace(fabric().cr_link(), std::move(devices), read_, interval_, [this] { Drain(); });
  }

  void Drain() {
    if (!watch_->refusal().ok()) {
      AuditSemaphoreRefusal(audit_, call_, fabric(), read_.addresses[0],
                            LabelOf(call_.request().targets(0), {}), watch_->refusal());
      Refuse(watch_->refusal());
      directory_changed_ = nullptr;
      return watch_.reset();
    }
    while (call_.writable()) {
      if (WriteSamples()) continue;
      if (synced_ || !watch_->synced()) return;
      synced_ = true;
      stream_.WriteSynced(++revision_);
    }
    // Sampling pauses for a reader that is behind. One that stays behind must hear of it.
    stalled_.NoLaterThan(fabric().timeline().now() + std::max(kWatchHeartbeat, interval_));
  }

  bool WriteSamples() {
    v1::CrSamples* samples = nullptr;
    for (size_t bytes = 0; bytes < kCrMessageBytes;) {
      const auto sample = synced_ ? watch_->TakeChange() : watch_->TakeFirst();
      if (!sample) break;
      samples = synced_ ? call_.response().mutable_changes() : call_.response().mutable_snapshot();
      bytes += ToProto(sample->device, sample->reading, 0, *samples->add_results());
    }
    if (samples == nullptr) return false;
    samples->set_time_us(absl::ToUnixMicros(absl::Now()));
    if (synced_) stream_.SetRevision(++revision_);
    stream_.Write();
    return true;
  }

  Call call_;
  AuditLog& audit_;
  WatchStream<Call> stream_;
  CrRead read_;
  Duration interval_ = 1s;
  std::optional<CrWatch> watch_;  // Empty before the start, and while the reader is far behind.
  bool synced_ = false;
  uint64_t revision_ = 0;
  Timer stalled_;
  Connection directory_changed_;
};

}  // namespace

void AddCrReads(Router& router, AuditLog& audit) {
  router.AddLoopJob<ReadJob>(std::ref(audit));
  router.AddLoopJob<IdentifyJob>();
  router.AddLoopJob<WatchJob>(std::ref(audit));
}

}  // namespace ibfab::rpc
