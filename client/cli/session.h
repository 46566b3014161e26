#pragma once

#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/cli/output.h"
#include "client/client.h"
#include "client/convert.h"

namespace ibfab::cli {

// The options that every command takes.
struct GlobalOptions {
  ClientOptions client = ClientOptions::FromEnvironment();
  std::string fabric;
  std::optional<Duration> timeout;
  bool json = false;
};

// What a running command works with.
class Session {
 public:
  Session(const GlobalOptions& options, std::vector<std::string> arguments, Client& client,
          Output& out);

  const GlobalOptions& options() const { return options_; }
  const std::vector<std::string>& arguments() const { return arguments_; }
  bool json() const { return options_.json; }
  Client& client() { return client_; }
  Output& out() { return out_; }

  // For a call that starts now: --timeout as its deadline. Without that option there is no
  // deadline, and the call ends only if the daemon falls silent.
  CallOptions call_options() const;

  // Makes a unary call on the chosen fabric.
  template <typename Request>
  absl::Status Call(Request& request, Client::Message* response) {
    SetFabric(request);
    return client_.Call(request, response, call_options());
  }

  // Makes a server-streaming call on the chosen fabric, and flushes the output after each response.
  // `on_response` takes a const Response&. It may return an absl::Status, to end the call early.
  template <typename Response, typename Request, typename OnResponse>
  absl::Status Stream(Request& request, OnResponse on_response) {
    SetFabric(request);
    return ReadStream(request, Response::default_instance(), [&](const Client::Message& message) {
      const auto& response = static_cast<const Response&>(message);
      if constexpr (std::is_void_v<decltype(on_response(response))>) {
        on_response(response);
        return absl::OkStatus();
      } else {
        return on_response(response);
      }
    });
  }

  // Adds a batch item's "target" and "ok" to `line`, and "reason" and "error" if `error` is not
  // null, in which case the command has failed.
  void AddOutcome(JsonLine& line, absl::string_view target, const v1::Error* error);

  // Makes the exit status 1.
  void MarkFailed() { failed_ = true; }
  bool failed() const { return failed_; }

 private:
  template <typename Request>
  void SetFabric(Request& request) const {
    if constexpr (requires { request.set_fabric(""); }) request.set_fabric(options_.fabric);
  }
  absl::Status ReadStream(const Client::Message& request, const Client::Message& prototype,
                          absl::FunctionRef<absl::Status(const Client::Message&)> on_response);

  const GlobalOptions& options_;
  std::vector<std::string> arguments_;
  Client& client_;
  Output& out_;
  bool failed_ = false;
};

// Appends a target for each word, and one for each line of "@FILE" or, for "@-", of standard input.
// A file that is missing or names no target is bad usage.
absl::Status AddTargets(absl::Span<const std::string> words,
                        google::protobuf::RepeatedPtrField<v1::Target>* targets);

}  // namespace ibfab::cli
