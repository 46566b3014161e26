#include "client/cli/session.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/text.h"

namespace ibfab::cli {
namespace {

// Longer than the daemon waits for any one step, so that its own explanation arrives first.
constexpr Duration kIdleTimeout = 2min;

}  // namespace

Session::Session(const GlobalOptions& options, std::vector<std::string> arguments, Client& client,
                 Output& out)
    : options_(options), arguments_(std::move(arguments)), client_(client), out_(out) {}

CallOptions Session::call_options() const {
  if (options_.timeout) return {.deadline = std::chrono::steady_clock::now() + *options_.timeout};
  return {.idle_timeout = kIdleTimeout};
}

absl::Status Session::ReadStream(
    const Client::Message& request, const Client::Message& prototype,
    absl::FunctionRef<absl::Status(const Client::Message&)> on_response) {
  const auto stream = client_.Open(request, call_options());
  while (true) {
    google::protobuf::Arena arena;
    Client::Message* response = prototype.New(&arena);
    if (!stream->Read(response)) return stream->Finish();
    if (absl::Status status = on_response(*response); !status.ok()) return status;
    out_.Flush();
  }
}

void Session::AddOutcome(JsonLine& line, absl::string_view target, const v1::Error* error) {
  line.Add("target", target).Add("ok", error == nullptr);
  if (error == nullptr) return;
  MarkFailed();
  line.Add("reason", error->reason()).Add("error", error->message());
  if (error->mad_status() != 0) line.Add("mad_status", error->mad_status());
}

absl::Status AddTargets(absl::Span<const std::string> words,
                        google::protobuf::RepeatedPtrField<v1::Target>* targets) {
  for (const std::string& word : words) {
    if (!absl::StartsWith(word, "@")) {
      targets->Add()->set_text(Printable(word));
      continue;
    }
    const auto text = ReadTextInput(word.substr(1));
    if (!text.ok()) return absl::InvalidArgumentError(text.status().message());
    const std::vector<Line> lines = ContentLines(*text);
    if (lines.empty()) {
      return absl::InvalidArgumentError(absl::StrCat(Quoted(word), " names no target"));
    }
    for (const Line& line : lines)
      targets->Add()->set_text(Printable(absl::StrReplaceAll(line.text, {{"\t", " "}})));
  }
  return absl::OkStatus();
}

}  // namespace ibfab::cli
