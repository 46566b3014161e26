#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/generic/async_generic_service.h>

#include <array>
#include <list>
#include <memory>
#include <mutex>
#include <optional>

#include "daemon/rpc/gate.h"
#include "google/protobuf/arena.h"

namespace ibfab {
class Fabrics;
}

namespace ibfab::rpc {

// One completion queue of a listener, and what its calls need. Each call keeps it alive.
struct CallSource {
  // No call is left to start an operation, so the queue may shut down.
  ~CallSource() { queue.Shutdown(); }

  grpc::AsyncGenericService& service;
  grpc::ServerCompletionQueue& queue;
  Gate& gate;
  const Fabrics& fabrics;
  std::function<Admission(const grpc::ServerContext&)> identify;  // Sets caller and client.
};

// One call, from its arrival to its end: what stands behind an UntypedCall.
//
// All its gRPC events come on the one thread that serves its queue. It is owned by the operations
// and the loop tasks that are pending, and may be destroyed on either thread.
class ServerCall : public std::enable_shared_from_this<ServerCall> {
 public:
  // Takes calls from `source` and runs their events, until the server has shut down and every call
  // has gone.
  static void Serve(std::shared_ptr<const CallSource> source);

  explicit ServerCall(std::shared_ptr<const CallSource> source) : source_(std::move(source)) {}
  ~ServerCall();

  const Admission& admission() const { return admission_; }

  // Any thread. Ends the call with an error.
  void Abort(const absl::Status& error);

 private:
  friend class UntypedCall;

  // The tag of one kind of operation. It holds the call while that is pending.
  struct Event {
    void (ServerCall::*handle)(bool ok);
    std::shared_ptr<ServerCall> call = nullptr;
  };

  // A message on an arena whose first block comes with the call.
  class Slot {
   public:
    Slot();
    google::protobuf::Message& Renew(const google::protobuf::Message& prototype);
    google::protobuf::Message& message() const { return *message_; }
    size_t bytes() const { return arena_.SpaceAllocated(); }

   private:
    alignas(8) std::array<char, 1024> first_block_;
    google::protobuf::Arena arena_;
    google::protobuf::Message* message_ = nullptr;
  };

  static void AwaitNext(std::shared_ptr<const CallSource> source);
  void* Arm(Event& event);

  // On the gRPC thread.
  void OnArrived(bool ok);
  void OnRead(bool ok);
  void OnSent(bool ok);
  void OnAlarm(bool ok);
  void OnDone(bool ok);
  void RunJob();
  bool ParseRequest();
  void Read();

  // Wherever the call is.
  void Hold(int64_t& account, size_t bytes);
  void Write(bool last);
  bool writable();

  // With the mutex held.
  void Close(const absl::Status& outcome);
  void Abandon();
  void SendNext();
  void LeaveLoop();
  void Wake(Duration delay);

  const std::shared_ptr<const CallSource> source_;  // First, so that it goes last.
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  Event arrived_{&ServerCall::OnArrived};
  Event read_{&ServerCall::OnRead};
  Event sent_{&ServerCall::OnSent};
  Event alarm_rang_{&ServerCall::OnAlarm};
  Event done_{&ServerCall::OnDone};

  // Set on arrival.
  Admission admission_;
  bool admitted_ = false;
  Instant deadline_ = kNever;

  // For whichever job has the call.
  Slot request_;
  Slot response_;
  int64_t request_bytes_ = 0;  // These three are as the gate has been told.
  int64_t response_bytes_ = 0;
  int64_t job_bytes_ = 0;

  // The gRPC thread's.
  std::unique_ptr<Job> job_;
  grpc::ByteBuffer inbox_;
  bool request_waits_ = false;
  bool requests_ended_ = false;
  bool wake_job_ = false;

  // The loop's.
  std::unique_ptr<Job> loop_job_;

  std::mutex mutex_;
  std::list<grpc::ByteBuffer> outbox_;
  size_t outbox_bytes_ = 0;
  bool sending_ = false;
  std::optional<absl::Status> outcome_;  // Once set, jobs are heard no more.
  bool nothing_more_to_send_ = false;
  Fabric* loop_ = nullptr;  // Set from the move until the loop's job is destroyed.
  bool leaving_loop_ = false;
  bool back_from_loop_ = false;       // The job must hear of that before the next request.
  std::optional<grpc::Alarm> alarm_;  // Set while it is pending.
};

}  // namespace ibfab::rpc
