#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "common/error.h"
#include "common/time.h"
#include "daemon/mad/address.h"
#include "daemon/mad/mad.h"

namespace ibfab {

inline constexpr Reason kNoAnswer{"no_answer", absl::StatusCode::kUnavailable};
inline constexpr Reason kDeadlinePassed{"deadline", absl::StatusCode::kDeadlineExceeded};
inline constexpr Reason kQueueFull{"queue_full", absl::StatusCode::kResourceExhausted};
inline constexpr Reason kPortDown{"port_down", absl::StatusCode::kUnavailable};
inline constexpr Reason kBadReply{"bad_reply", absl::StatusCode::kDataLoss};

// Requests with the same id share one turn in the queue. The daemon's own work uses 0.
enum class ClientId : uint64_t {};

enum class Priority : uint8_t { kInteractive, kBulk, kBackground };

// On whose behalf, how urgently and for how long work is done.
struct Terms {
  ClientId client{};
  Priority priority = Priority::kInteractive;
  Instant deadline = kNever;
};

enum class Retry : uint8_t {
  // A repeatable read with a one-MAD reply. The first timeout follows the measured round trip, and
  // a silent device has had every attempt within two seconds.
  kQuick,
  // Repeatable but costly, or with a reply of several segments: each attempt waits a second or
  // more.
  kPatient,
  // Leaves at most once, even if the reply is "busy" or a redirect, and waits a second or more.
  kNever,
};

struct Request {
  Address to;
  Mad mad;  // The scheduler sets the TID.
  Retry retry = Retry::kQuick;
  Terms terms;
  bool follows_sa = false;  // See Scheduler::Resend.

  // If set, the request goes as an RMPP transfer of these bytes, with `mad` as the headers. The
  // reply must be a transfer too, as the kernel discards a plain one.
  std::optional<std::vector<uint8_t>> payload;

  // The attribute of the reply, where that differs from the request's.
  std::optional<uint16_t> reply_attribute;

  // Stop a reply of several segments within tens of milliseconds if one of them is lost, and do not
  // repeat the request, instead of waiting seconds for the sender to notice.
  bool stop_on_loss = false;
};

struct Outcome {
  // OK means that a whole reply came. The reply's own status is for the caller to check.
  absl::Status status;
  int attempts = 0;                             // 0 means that the request never left.
  Mad reply;                                    // For a transfer, its first segment.
  std::optional<std::vector<uint8_t>> payload;  // Set if the reply was an RMPP transfer.
};

}  // namespace ibfab
