#include "client/client.h"

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/channels.h"
#include "common/api/api.h"
#include "common/options/values.h"
#include "google/protobuf/message.h"

namespace ibfab {
namespace {

using Message = Client::Message;
using Wire = grpc::SerializationTraits<Message>;

gpr_timespec After(Duration time) {
  if (time == CallOptions::kForever) return gpr_inf_future(GPR_CLOCK_MONOTONIC);
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_nanos(time / 1ns, GPR_TIMESPAN));
}

grpc::ByteBuffer Serialize(const Message& message) {
  grpc::Slice bytes(message.ByteSizeLong());
  message.SerializeWithCachedSizesToArray(const_cast<uint8_t*>(bytes.begin()));
  return grpc::ByteBuffer(&bytes, 1);
}

absl::Status Parse(grpc::ByteBuffer& bytes, Message* message) {
  if (Wire::Deserialize(&bytes, message).ok()) return absl::OkStatus();
  return absl::InternalError("the response is not a valid " + message->GetTypeName());
}

// What every kind of call has.
class Exchange {
 public:
  Exchange(Channels& channels, const Message& request, const CallOptions& options, bool may_wait)
      : server_(channels.destination().shown),
        method_(MethodOf(*request.GetDescriptor())),
        path_(PathOf(method_)),
        stub_(channels.For(*method_.service(), may_wait)),
        idle_timeout_(options.idle_timeout) {
    if (options.deadline == kNever) return;
    context_.set_deadline(After(options.deadline - std::chrono::steady_clock::now()));
  }

 protected:
  // Whether the queue's next event succeeded. If none comes in time, cancels the call.
  bool Await(grpc::CompletionQueue& queue) {
    void* tag = nullptr;
    bool ok = false;
    if (queue.AsyncNext(&tag, &ok, After(idle_timeout_)) == grpc::CompletionQueue::TIMEOUT) {
      Abort(Fail(kDaemonSilent, absl::StrCat("ibfabd at ", server_, " sent nothing for ",
                                             FormatDuration(idle_timeout_))));
      queue.Next(&tag, &ok);
    }
    return ok;
  }

  void Abort(const absl::Status& why) {
    own_failure_.Update(why);
    context_.TryCancel();
  }

  // Once status_ has arrived.
  absl::Status Outcome() const {
    if (!own_failure_.ok() || status_.ok()) return own_failure_;
    const auto code = static_cast<absl::StatusCode>(status_.error_code());
    const std::string message = status_.error_message();
    const auto& trailers = context_.GetServerTrailingMetadata();
    if (const auto reason = trailers.find(kReasonMetadata); reason != trailers.end()) {
      return Fail({{reason->second.data(), reason->second.size()}, code}, message);
    }
    if (code == absl::StatusCode::kDeadlineExceeded) {
      return {code, absl::StrCat("ibfabd at ", server_, " did not finish in time")};
    }
    if (code != absl::StatusCode::kUnavailable) return {code, message};
    absl::string_view cause = message;
    absl::ConsumePrefix(&cause, "failed to connect to all addresses; last error: UNKNOWN: ");
    absl::ConsumePrefix(&cause, server_ + ": ");
    return Fail(kUnreachable, absl::StrCat("cannot reach ibfabd at ", server_, ": ", cause));
  }

  const std::string& server_;
  const google::protobuf::MethodDescriptor& method_;
  const std::string path_;
  grpc::GenericStub stub_;
  const Duration idle_timeout_;
  grpc::ClientContext context_;
  grpc::ByteBuffer inbox_;
  grpc::Status status_;
  absl::Status own_failure_;
};

class UnaryCall : Exchange {
 public:
  using Exchange::Await;
  using Exchange::Exchange;

  // The queue's event has this call as its tag.
  void Start(const Message& request, grpc::CompletionQueue& queue) {
    reader_ = stub_.PrepareUnaryCall(&context_, path_, Serialize(request), &queue);
    reader_->StartCall();
    reader_->Finish(&inbox_, &status_, this);
  }

  absl::Status Result(Message* response) {
    const absl::Status outcome = Outcome();
    return outcome.ok() ? Parse(inbox_, response) : outcome;
  }

  void Cancel() { context_.TryCancel(); }

 private:
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> reader_;
};

// A base, so that the queue outlives the call.
struct OwnQueue {
  grpc::CompletionQueue queue_;
};

// One operation is pending at a time.
class StreamingCall : public Client::Stream, OwnQueue, Exchange {
 public:
  StreamingCall(Channels& channels, const Message& request, const CallOptions& options)
      : Exchange(channels, request, options, /*may_wait=*/true) {
    context_.set_initial_metadata_corked(true);  // StartCall() then has no event of its own.
    stream_ = stub_.PrepareCall(&context_, path_, &queue_);
    stream_->StartCall(nullptr);
    grpc::WriteOptions write;
    if (!may_write_) write.set_last_message();
    stream_->Write(Serialize(request), write, this);
  }

  ~StreamingCall() override {
    Cancel();
    AwaitOpening();
  }

  bool Read(Message* response) override {
    if (!ReadBytes()) return false;
    const absl::Status parsed = Parse(inbox_, response);
    if (!parsed.ok()) Abort(parsed);
    return parsed.ok();
  }

  bool Write(const Message& request) override {
    AwaitOpening();
    if (!may_write_) return false;
    stream_->Write(Serialize(request), this);
    return may_write_ = Await(queue_);
  }

  absl::Status Finish() override {
    AwaitOpening();
    if (std::exchange(may_write_, false)) {
      stream_->WritesDone(this);
      Await(queue_);
    }
    while (ReadBytes()) continue;
    stream_->Finish(&status_, this);
    Await(queue_);
    return Outcome();
  }

  void Cancel() override { context_.TryCancel(); }

 private:
  // Not in the constructor, so that Cancel() can end a wait for the connection.
  void AwaitOpening() {
    if (std::exchange(opening_, false) && !Await(queue_)) may_write_ = false;
  }

  bool ReadBytes() {
    AwaitOpening();
    if (!may_read_) return false;
    stream_->Read(&inbox_, this);
    return may_read_ = Await(queue_);
  }

  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  bool opening_ = true;
  bool may_write_ = method_.client_streaming();
  bool may_read_ = true;
};

// The thread on which asynchronous calls end. While it waits it also drives every connection of the
// process, which keeps health reports and reconnection going between calls.
class Background {
 public:
  Background() : thread_([this] { Run(); }) {}

  ~Background() {
    std::unique_lock lock(mutex_);
    stopping_ = true;
    for (const auto& [tag, pending] : pending_) pending.call->Cancel();
    emptied_.wait(lock, [this] { return pending_.empty(); });
    lock.unlock();
    queue_.Shutdown();
    thread_.join();
  }

  void Start(const std::shared_ptr<UnaryCall>& call, const Message& request, Message* response,
             std::function<void(absl::Status)> done) {
    const std::lock_guard lock(mutex_);
    pending_[call.get()] = {call, response, std::move(done)};
    if (stopping_) call->Cancel();  // A callback has started another call.
    call->Start(request, queue_);
  }

 private:
  struct Pending {
    std::shared_ptr<UnaryCall> call;
    Message* response;
    std::function<void(absl::Status)> done;
  };

  void Run() {
    void* tag = nullptr;
    for (bool ok = false; queue_.Next(&tag, &ok);) {
      std::unique_lock lock(mutex_);
      Pending& pending = pending_.at(tag);
      lock.unlock();
      std::exchange(pending.done, nullptr)(pending.call->Result(pending.response));
      lock.lock();
      pending_.erase(tag);
      emptied_.notify_all();
    }
  }

  grpc::CompletionQueue queue_;
  std::mutex mutex_;
  std::condition_variable emptied_;
  std::map<void*, Pending> pending_;
  bool stopping_ = false;
  std::thread thread_;
};

class GrpcClient : public Client {
 public:
  explicit GrpcClient(std::unique_ptr<Channels> channels) : channels_(std::move(channels)) {
    if (channels_->destination().balanced) background();
  }

  absl::Status Call(const Message& request, Message* response,
                    const CallOptions& options) override {
    grpc::CompletionQueue queue;
    UnaryCall call(*channels_, request, options, /*may_wait=*/true);
    call.Start(request, queue);
    call.Await(queue);
    return call.Result(response);
  }

  Canceller CallAsync(const Message& request, Message* response, const CallOptions& options,
                      std::function<void(absl::Status)> done) override {
    CallOptions one_response = options;
    if (options.idle_timeout != CallOptions::kForever) {
      one_response.deadline =
          std::min(options.deadline, std::chrono::steady_clock::now() + options.idle_timeout);
    }
    const auto call =
        std::make_shared<UnaryCall>(*channels_, request, one_response, /*may_wait=*/false);
    background().Start(call, request, response, std::move(done));
    return [weak = std::weak_ptr(call)] {
      if (const auto call = weak.lock()) call->Cancel();
    };
  }

  std::unique_ptr<Stream> Open(const Message& request, const CallOptions& options) override {
    return std::make_unique<StreamingCall>(*channels_, request, options);
  }

  const std::string& server() const override { return channels_->destination().shown; }

 private:
  // Started only when needed: a second polling thread makes each blocking call slower.
  Background& background() {
    std::call_once(background_started_, [this] { background_ = std::make_unique<Background>(); });
    return *background_;
  }

  const std::unique_ptr<Channels> channels_;
  std::once_flag background_started_;
  std::unique_ptr<Background> background_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Client>> Client::Connect(const ClientOptions& options) {
  auto channels = Channels::Create(options);
  if (!channels.ok()) return channels.status();
  return std::make_unique<GrpcClient>(*std::move(channels));
}

}  // namespace ibfab
