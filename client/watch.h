#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include "client/client.h"
#include "common/watch.h"

namespace ibfab {

struct WatchOptions {
  // The watch ends then, with no error.
  Instant until = kNever;
  Duration silence_limit = kWatchSilenceLimit;
  // Called inside Read: with the cause when the stream breaks, and with OK when a new one delivers.
  std::function<void(const absl::Status&)> on_connection = [](const absl::Status&) {};
};

// Any of the Watch RPCs, kept going: a stream that breaks or falls silent is resumed at its cursor,
// for as long as it takes. Where that loses anything, as across a restart of the daemon, a Gap says
// so and a new snapshot follows.
//
//   Watch watch(*client, v1::WatchEventsRequest());
//   for (v1::WatchEventsResponse response; watch.Read(&response);) ...
//
// It gives up if the first stream fails before it has delivered anything, or if the daemon refuses
// the request or the caller. Use it from one thread, except for Cancel. It must not outlive
// `client`.
class Watch {
 public:
  Watch(Client& client, const Client::Message& request, WatchOptions options = {});
  ~Watch();

  // Waits for the next response, heartbeats included. False when the watch has ended.
  bool Read(Client::Message* response);

  // Why it ended: OK after Cancel or `until`.
  const absl::Status& status() const { return status_; }

  void Cancel();

 private:
  bool Open();
  void NoteResponse(const Client::Message& response);
  bool PauseAfter(absl::Status failure);

  Client& client_;
  std::unique_ptr<Client::Message> request_;  // Its `after` is the latest cursor.
  WatchOptions options_;
  absl::Status status_;
  bool ended_ = false;
  bool ever_delivered_ = false;
  bool in_snapshot_ = false;
  Duration pause_{};  // Zero while the stream delivers.

  std::mutex mutex_;
  std::condition_variable cancelled_changed_;
  bool cancelled_ = false;
  std::unique_ptr<Client::Stream> stream_;  // Replaced only by Read, under the mutex.
};

}  // namespace ibfab
