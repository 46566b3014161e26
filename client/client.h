#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "client/client_options.h"
#include "common/error.h"
#include "common/time.h"

namespace google::protobuf {
class Message;
}

namespace ibfab {

inline constexpr Reason kUnreachable{"unreachable", absl::StatusCode::kUnavailable};
// CallOptions::idle_timeout has passed.
inline constexpr Reason kDaemonSilent{"daemon_silent", absl::StatusCode::kDeadlineExceeded};

struct CallOptions {
  // The daemon is told of it, and fails unfinished items just before it, each with its own reason.
  Instant deadline = kNever;
  // How long to wait for any one response. A stream that keeps delivering never runs into it.
  Duration idle_timeout = kForever;

  static constexpr Duration kForever = Duration::max();
};

// A connection to one ibfabd or to several. Thread-safe.
//
// The type of the request selects the RPC:
//
//   v1::GetStatusResponse response;
//   absl::Status status = client->Call(v1::GetStatusRequest(), &response);
//
// A failure carries the daemon's stable reason (ReasonOf() in common/error.h). With several
// addresses, calls are spread over the healthy daemons, and a call that finds its daemon gone moves
// to another, if its proto marks it as safe to repeat and no response has arrived yet.
class Client {
 public:
  using Message = google::protobuf::Message;

  // One streaming call. Use it from one thread at a time, except for Cancel(). Destroying it
  // cancels the call. It must not outlive its Client.
  class Stream {
   public:
    virtual ~Stream() = default;
    // Waits for the next response. False when there are no more: Finish() then says why.
    virtual bool Read(Message* response) = 0;
    // Bidirectional calls only: sends a further request. False if the call has ended.
    virtual bool Write(const Message& request) = 0;
    // Ends the requests, discards unread responses and returns the call's outcome. Call it once.
    virtual absl::Status Finish() = 0;
    virtual void Cancel() = 0;
  };

  // Cancels an asynchronous call. Thread-safe, and harmless once the call has ended.
  using Canceller = std::function<void()>;

  // Checks the options and reads the TLS files. The first call makes the connection.
  static absl::StatusOr<std::unique_ptr<Client>> Connect(
      const ClientOptions& options = ClientOptions::FromEnvironment());

  // Cancels asynchronous calls and waits for their callbacks.
  virtual ~Client() = default;

  virtual absl::Status Call(const Message& request, Message* response,
                            const CallOptions& options = {}) = 0;

  // `done` runs exactly once, on a thread of the client's, and must not block. `response` must live
  // until then; `request` need not.
  virtual Canceller CallAsync(const Message& request, Message* response, const CallOptions& options,
                              std::function<void(absl::Status)> done) = 0;

  // Starts a server-streaming call, or a bidirectional one with its first request.
  virtual std::unique_ptr<Stream> Open(const Message& request, const CallOptions& options = {}) = 0;

  // The address or addresses in use, for showing to people.
  virtual const std::string& server() const = 0;
};

}  // namespace ibfab
