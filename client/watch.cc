#include "client/watch.h"

#include <algorithm>
#include <random>
#include <utility>

#include "ibfab/v1/watch.pb.h"

namespace ibfab {
namespace {

using Message = Client::Message;

constexpr Duration kFirstPause = 50ms;
constexpr Duration kLongestPause = 1s;

// watch.proto fixes these fields' names and types.
const google::protobuf::FieldDescriptor* FieldOf(const Message& message, const char* name) {
  return message.GetDescriptor()->FindFieldByName(name);
}

bool Has(const Message& message, const char* name) {
  return message.GetReflection()->HasField(message, FieldOf(message, name));
}

Message& Mutable(Message& message, const char* name) {
  return *message.GetReflection()->MutableMessage(&message, FieldOf(message, name));
}

// An unknown fabric is not among these: a restarted daemon may find its port later.
bool IsRefusal(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsOutOfRange(status) ||
         absl::IsFailedPrecondition(status) || absl::IsPermissionDenied(status) ||
         absl::IsUnauthenticated(status) || absl::IsUnimplemented(status);
}

}  // namespace

Watch::Watch(Client& client, const Message& request, WatchOptions options)
    : client_(client), request_(request.New()), options_(std::move(options)) {
  request_->CopyFrom(request);
}

Watch::~Watch() = default;

bool Watch::Read(Message* response) {
  while (!ended_ && (stream_ != nullptr || Open())) {
    response->Clear();
    if (stream_->Read(response)) {
      NoteResponse(*response);
      return true;
    }
    ended_ = !PauseAfter(stream_->Finish());
    if (!ended_ && std::exchange(in_snapshot_, false)) {
      response->Clear();
      static_cast<v1::Gap&>(Mutable(*response, "gap")).set_reason(v1::Gap::REASON_INTERRUPTED);
      return true;
    }
  }
  return false;
}

void Watch::Cancel() {
  const std::lock_guard lock(mutex_);
  cancelled_ = true;
  if (stream_ != nullptr) stream_->Cancel();
  cancelled_changed_.notify_all();
}

bool Watch::Open() {
  auto stream =
      client_.Open(*request_, {.deadline = options_.until, .idle_timeout = options_.silence_limit});
  const std::lock_guard lock(mutex_);
  stream_ = std::move(stream);
  ended_ = cancelled_;
  return !ended_;
}

void Watch::NoteResponse(const Message& response) {
  ever_delivered_ = true;
  if (std::exchange(pause_, {}) != Duration{}) options_.on_connection(absl::OkStatus());
  if (Has(response, "cursor")) {
    Mutable(*request_, "after")
        .CopyFrom(response.GetReflection()->GetMessage(response, FieldOf(response, "cursor")));
    in_snapshot_ = false;
  } else if (!Has(response, "progress")) {
    request_->GetReflection()->ClearField(request_.get(), FieldOf(*request_, "after"));
    in_snapshot_ = !Has(response, "gap");
  }
}

// False if the watch is over.
bool Watch::PauseAfter(absl::Status failure) {
  if (failure.ok()) failure = absl::UnavailableError("the daemon ended the watch");
  std::unique_lock lock(mutex_);
  stream_ = nullptr;
  if (cancelled_) return false;
  if (!ever_delivered_ || IsRefusal(failure)) {
    status_ = std::move(failure);
    return false;
  }

  // The spread keeps a daemon's watchers from all returning at the same moment.
  const bool first_failure = pause_ == Duration{};
  pause_ = std::clamp(2 * pause_, kFirstPause, kLongestPause);
  const Instant resume = std::chrono::steady_clock::now() + pause_ / 2 +
                         pause_ * (std::random_device()() % 500) / 1000;
  const auto cancelled = [this] { return cancelled_; };
  if (cancelled_changed_.wait_until(lock, std::min(resume, options_.until), cancelled) ||
      resume >= options_.until) {
    return false;
  }
  lock.unlock();
  if (first_failure) options_.on_connection(failure);
  return true;
}

}  // namespace ibfab
