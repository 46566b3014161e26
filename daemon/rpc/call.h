#pragma once

#include <functional>
#include <memory>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "common/time.h"
#include "daemon/rpc/caller.h"
#include "daemon/scheduler/request.h"

namespace google::protobuf {
class Message;
}

namespace ibfab {
class Fabric;
struct Config;
}  // namespace ibfab

namespace ibfab::rpc {

class ServerCall;

// The work behind one call. A job starts in its constructor, and may finish the call there.
//
// Being destroyed is how a job is cancelled. That happens after Finish(), when the caller goes away
// or its deadline passes, and at shutdown; never from inside a method of the call. A job on a loop
// is made, called and destroyed on that loop. A job on a gRPC thread is made and called there, and
// is destroyed on any thread, after the loop jobs that it started.
class Job {
 public:
  virtual ~Job() = default;

  // All that was written has gone, and the job may write more. Never called from inside Write().
  virtual void OnWritable() {}

  // Bidirectional calls: request() is the next request. It comes only while the call is writable
  // and on its gRPC thread. After the caller's last request the call finishes by itself.
  virtual void OnRequest() {}
};

// A handle to an authorised call, to be copied freely. It is valid inside the handler and for as
// long as a job of the call exists.
//
// A call is in one place at a time: on its gRPC thread, where nothing may block, or on a fabric's
// loop. Use the handle only there. Once the call has ended, writing and finishing do nothing.
class UntypedCall {
 public:
  using JobFactory = std::function<std::unique_ptr<Job>()>;

  explicit UntypedCall(ServerCall* call) : call_(call) {}

  const Caller& caller() const;
  Role role() const;
  ClientId client() const;       // One for each calling process, for fair shares.
  const Config& config() const;  // As it was when the call began.

  // A little before the caller's deadline, which leaves time to tell it what failed and why. kNever
  // if it set none.
  Instant deadline() const;
  // The deadline for a wait that starts now: deadline() or, if the caller set none, the configured
  // patience from now. Ask again for each step, so that a long call lives while it makes progress.
  Instant StepDeadline() const;

  // Says how much memory the job keeps, where no limit of its module covers that.
  void Hold(size_t bytes) const;

  // Streams: sends response() and replaces it with an empty one. Writes queue up in order, so a job
  // with much to say writes while writable() and goes on in OnWritable().
  void Write() const;
  bool writable() const;

  // Ends the call after the queued writes. A unary call that succeeds sends response().
  void Finish(const absl::Status& status = absl::OkStatus()) const;

  // On the gRPC thread. Null if `name` chooses no single fabric, and the call is then finished.
  Fabric* FindFabric(absl::string_view name) const;

  // On the gRPC thread: moves the call to the fabric's loop, where `make` builds the job that takes
  // it over. Do not touch the call afterwards.
  void MoveToLoop(Fabric& fabric, JobFactory make) const;

  // On the loop: gives the call back to the job that moved it here, whose OnWritable() runs once
  // the loop's job has been destroyed. Do not touch the call afterwards.
  void MoveBack() const;

  // On the gRPC thread: calls the job's OnWritable() after `delay`.
  void WakeAfter(Duration delay) const;

 protected:
  const google::protobuf::Message& untyped_request() const;
  google::protobuf::Message& untyped_response() const;

 private:
  ServerCall* call_;
};

template <typename RequestType, typename ResponseType>
class Call : public UntypedCall {
 public:
  using Request = RequestType;
  using Response = ResponseType;

  explicit Call(UntypedCall call) : UntypedCall(call) {}

  // Both are on arenas. request() lasts as long as the call or, if that is bidirectional, until the
  // next OnRequest(). A reference to response() lasts until the next Write().
  const Request& request() const { return static_cast<const Request&>(untyped_request()); }
  Response& response() const { return static_cast<Response&>(untyped_response()); }
};

}  // namespace ibfab::rpc
