#include "daemon/rpc/server_call.h"

#include <grpcpp/impl/codegen/proto_utils.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/api/api.h"
#include "common/text.h"
#include "daemon/config/config.h"
#include "daemon/fabric/fabrics.h"
#include "google/protobuf/message.h"

namespace ibfab::rpc {
namespace {

using google::protobuf::Message;

// Clients drop a status whose metadata passes 8 KiB, and gRPC may send three bytes for each of
// ours.
constexpr size_t kMaxStatusMessageBytes = 2400;

google::protobuf::ArenaOptions ArenaOn(char* block, size_t size) {
  google::protobuf::ArenaOptions options;
  options.initial_block = block;
  options.initial_block_size = size;
  options.start_block_size = 8 << 10;
  options.max_block_size = 64 << 10;
  return options;
}

Instant OwnDeadline(std::chrono::system_clock::time_point callers) {
  const Duration left = callers - std::chrono::system_clock::now();
  if (left > 10 * 365 * 24h) return kNever;
  return std::chrono::steady_clock::now() + left - std::min<Duration>(left / 10, 250ms);
}

grpc::Status ToGrpc(const absl::Status& status) {
  std::string message = Printable(status.message());
  if (message.size() > kMaxStatusMessageBytes) {
    message = Printable(message.substr(0, kMaxStatusMessageBytes)) + "...";
  }
  return {static_cast<grpc::StatusCode>(status.code()), message};
}

}  // namespace

ServerCall::Slot::Slot() : arena_(ArenaOn(first_block_.data(), first_block_.size())) {}

Message& ServerCall::Slot::Renew(const Message& prototype) {
  if (message_ != nullptr) arena_.Reset();
  message_ = prototype.New(&arena_);
  return *message_;
}

void ServerCall::Serve(std::shared_ptr<const CallSource> source) {
  grpc::CompletionQueue& queue = source->queue;
  AwaitNext(std::move(source));
  void* tag = nullptr;
  for (bool ok = false; queue.Next(&tag, &ok);) {
    Event& event = *static_cast<Event*>(tag);
    const std::shared_ptr<ServerCall> call = std::move(event.call);
    (*call.*event.handle)(ok);
  }
}

void ServerCall::AwaitNext(std::shared_ptr<const CallSource> source) {
  const auto call = std::make_shared<ServerCall>(std::move(source));
  const CallSource& from = *call->source_;
  call->context_.AsyncNotifyWhenDone(&call->done_);  // It comes only if a call arrives.
  from.service.RequestCall(&call->context_, &call->stream_, &from.queue, &from.queue,
                           call->Arm(call->arrived_));
}

ServerCall::~ServerCall() {
  job_.reset();
  source_->gate.Charge(-request_bytes_ - response_bytes_ - job_bytes_);
  if (admitted_) source_->gate.Leave(this, admission_, outcome_->code());
}

void* ServerCall::Arm(Event& event) {
  event.call = shared_from_this();
  return &event;
}

void ServerCall::OnArrived(bool ok) {
  if (!ok) return;
  Arm(done_);
  AwaitNext(source_);
  deadline_ = OwnDeadline(context_.deadline());
  admission_ = source_->identify(context_);
  // No request is read, let alone parsed, for a caller who may not make it.
  const absl::Status verdict =
      source_->gate.Admit(context_.method(), shared_from_this(), admission_);
  if (!verdict.ok()) return Abort(verdict);
  admitted_ = true;
  const Router::Route& route = *admission_.route;
  response_.Renew(*route.response);
  if (route.method->client_streaming()) job_ = route.start(UntypedCall(this));
  Read();
}

void ServerCall::Read() {
  const std::lock_guard lock(mutex_);
  if (!outcome_) stream_.Read(&inbox_, Arm(read_));
}

void ServerCall::OnRead(bool ok) {
  if (admission_.route->method->client_streaming()) {
    (ok ? request_waits_ : requests_ended_) = true;
    RunJob();
  } else if (!ok) {
    Abort(absl::CancelledError("no request arrived"));
  } else if (writable() && ParseRequest()) {
    job_ = admission_.route->start(UntypedCall(this));
  }
}

bool ServerCall::ParseRequest() {
  // An empty request, such as one for the status, gets through an overload.
  if (const absl::Status room = source_->gate.CheckMemory(admission_);
      !room.ok() && inbox_.Length() > 0) {
    Abort(room);
    return false;
  }
  Message& request = request_.Renew(*admission_.route->request);
  const bool parsed = grpc::SerializationTraits<Message>::Deserialize(&inbox_, &request).ok();
  Hold(request_bytes_, request_.bytes());
  if (parsed) return true;
  Abort(absl::InvalidArgumentError("the request is not a valid " + request.GetTypeName()));
  return false;
}

// Gives the gRPC thread's job whatever waits for it, for as long as the call is here and writable.
void ServerCall::RunJob() {
  while (job_ != nullptr) {
    {
      const std::lock_guard lock(mutex_);
      if (outcome_ || sending_ || loop_ != nullptr) return;
      wake_job_ |= std::exchange(back_from_loop_, false);
    }
    if (std::exchange(wake_job_, false)) {
      job_->OnWritable();
    } else if (std::exchange(request_waits_, false)) {
      if (ParseRequest()) job_->OnRequest();
      Read();
    } else {
      if (requests_ended_) UntypedCall(this).Finish();
      return;
    }
  }
}

void ServerCall::OnSent(bool ok) {
  {
    const std::lock_guard lock(mutex_);
    sending_ = false;
    if (!ok) Abandon();
    Hold(response_bytes_, outbox_bytes_);
    SendNext();
    if (sending_ || outcome_) return;
    if (loop_ != nullptr) {
      loop_->Post([call = shared_from_this(), loop = loop_] {
        if (const std::lock_guard lock(call->mutex_);
            call->loop_ != loop || call->leaving_loop_ || call->sending_) {
          return;
        }
        if (call->loop_job_ != nullptr) call->loop_job_->OnWritable();
      });
      return;
    }
  }
  wake_job_ = true;
  RunJob();
}

void ServerCall::OnAlarm(bool /*ok*/) {
  {
    const std::lock_guard lock(mutex_);
    alarm_.reset();
  }
  wake_job_ = true;
  RunJob();
}

void ServerCall::OnDone(bool /*ok*/) {
  const std::lock_guard lock(mutex_);
  Abandon();
}

void ServerCall::Hold(int64_t& account, size_t bytes) {
  const auto now = static_cast<int64_t>(bytes);
  source_->gate.Charge(now - std::exchange(account, now));
}

bool ServerCall::writable() {
  const std::lock_guard lock(mutex_);
  return !outcome_ && !sending_;
}

void ServerCall::Write(bool last) {
  const size_t size = response_.message().ByteSizeLong();
  if (size > kMaxResponseBytes) {
    return Abort(absl::ResourceExhaustedError(absl::StrCat(
        "the response would pass ", kMaxResponseBytes >> 20, " MiB; ask for less at a time")));
  }
  grpc::Slice bytes(size);
  response_.message().SerializeWithCachedSizesToArray(const_cast<uint8_t*>(bytes.begin()));
  {
    const std::lock_guard lock(mutex_);
    if (outcome_) return;
    if (outbox_bytes_ > kMaxResponseBytes) {
      return Close(absl::ResourceExhaustedError("the client reads its responses too slowly"));
    }
    outbox_.emplace_back(&bytes, 1);
    outbox_bytes_ += size;
    Hold(response_bytes_, response_bytes_ + size);
    if (last) return Close(absl::OkStatus());
    SendNext();
  }
  response_.Renew(*admission_.route->response);
}

void ServerCall::Abort(const absl::Status& error) {
  const std::lock_guard lock(mutex_);
  Close(error);
}

void ServerCall::Close(const absl::Status& outcome) {
  if (outcome_) return;
  outcome_ = outcome;
  SendNext();
  LeaveLoop();
  if (alarm_) alarm_->Cancel();
}

void ServerCall::Abandon() {
  nothing_more_to_send_ = true;
  outbox_.clear();
  if (outcome_) return;
  Close(std::chrono::steady_clock::now() < deadline_ ? absl::CancelledError()
                                                     : absl::DeadlineExceededError(""));
}

void ServerCall::SendNext() {
  if (sending_ || nothing_more_to_send_ || (outbox_.empty() && !outcome_)) return;
  sending_ = true;
  if (outbox_.empty()) {
    nothing_more_to_send_ = true;
    if (!outcome_->ok()) context_.AddTrailingMetadata(kReasonMetadata, ReasonOf(*outcome_));
    return stream_.Finish(ToGrpc(*outcome_), Arm(sent_));
  }
  outbox_bytes_ -= outbox_.front().Length();
  if (outbox_.size() == 1 && outcome_ && outcome_->ok()) {
    nothing_more_to_send_ = true;
    stream_.WriteAndFinish(outbox_.front(), {}, grpc::Status::OK, Arm(sent_));
  } else {
    stream_.Write(outbox_.front(), Arm(sent_));
  }
  outbox_.pop_front();
}

void ServerCall::LeaveLoop() {
  if (loop_ == nullptr || std::exchange(leaving_loop_, true)) return;
  loop_->Post([call = shared_from_this()] {
    call->loop_job_.reset();
    const std::lock_guard lock(call->mutex_);
    call->loop_ = nullptr;
    call->leaving_loop_ = false;
    call->back_from_loop_ = true;
    call->Wake(Duration::zero());
  });
}

void ServerCall::Wake(Duration delay) {
  if (outcome_) return;
  if (alarm_) return alarm_->Cancel();  // It rings at once.
  const gpr_timespec when = delay == Duration::zero()
                                ? gpr_inf_past(GPR_CLOCK_MONOTONIC)
                                : gpr_time_from_nanos(delay / 1ns, GPR_TIMESPAN);
  alarm_.emplace().Set(&source_->queue, when, Arm(alarm_rang_));
}

const Caller& UntypedCall::caller() const { return *call_->admission_.caller; }
Role UntypedCall::role() const { return call_->admission_.role; }
ClientId UntypedCall::client() const { return call_->admission_.client; }
const Config& UntypedCall::config() const { return *call_->admission_.config; }
Instant UntypedCall::deadline() const { return call_->deadline_; }
const Message& UntypedCall::untyped_request() const { return call_->request_.message(); }
Message& UntypedCall::untyped_response() const { return call_->response_.message(); }
void UntypedCall::Hold(size_t bytes) const { call_->Hold(call_->job_bytes_, bytes); }
void UntypedCall::Write() const { call_->Write(/*last=*/false); }
bool UntypedCall::writable() const { return call_->writable(); }

Instant UntypedCall::StepDeadline() const {
  if (deadline() != kNever) return deadline();
  return std::chrono::steady_clock::now() + config().server.patience;
}

void UntypedCall::Finish(const absl::Status& status) const {
  if (status.ok() && !call_->admission_.route->method->server_streaming()) {
    return call_->Write(/*last=*/true);
  }
  const std::lock_guard lock(call_->mutex_);
  call_->Close(status);
}

Fabric* UntypedCall::FindFabric(absl::string_view name) const {
  const absl::StatusOr<Fabric*> fabric = call_->source_->fabrics.Find(name);
  if (!fabric.ok()) Finish(fabric.status());
  return fabric.value_or(nullptr);
}

void UntypedCall::MoveToLoop(Fabric& fabric, JobFactory make) const {
  const std::lock_guard lock(call_->mutex_);
  if (call_->outcome_) return;
  call_->loop_ = &fabric;
  fabric.Post([call = call_->shared_from_this(), make = std::move(make)] {
    if (const std::lock_guard lock(call->mutex_); call->outcome_) return;
    call->loop_job_ = make();
  });
}

void UntypedCall::MoveBack() const {
  const std::lock_guard lock(call_->mutex_);
  call_->LeaveLoop();
}

void UntypedCall::WakeAfter(Duration delay) const {
  const std::lock_guard lock(call_->mutex_);
  if (!call_->alarm_) call_->Wake(delay);
}

}  // namespace ibfab::rpc
