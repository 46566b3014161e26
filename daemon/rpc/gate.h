#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "common/error.h"
#include "daemon/rpc/router.h"

namespace ibfab::rpc {

inline constexpr Reason kNoRole{"no_role", absl::StatusCode::kPermissionDenied};
inline constexpr Reason kRoleTooLow{"role_too_low", absl::StatusCode::kPermissionDenied};
inline constexpr Reason kTooManyCalls{"too_many_calls", absl::StatusCode::kResourceExhausted};
inline constexpr Reason kShuttingDown{"shutting_down", absl::StatusCode::kUnavailable};

// A call at the gate: who asks, and what the gate makes of it.
struct Admission {
  std::shared_ptr<const Caller> caller;
  ClientId client{};
  const Router::Route* route = nullptr;  // Null for an unknown RPC.
  Role role = Role::kNone;
  std::shared_ptr<const Config> config;
};

struct CallCounts {
  size_t in_progress = 0;
  // By the RPC's full name, or "unknown", and the outcome. Refusals count too.
  std::map<std::pair<std::string, absl::StatusCode>, uint64_t> ended;
};

// Decides which calls may start, and knows those in progress. Thread-safe.
class Gate {
 public:
  Gate(const Router& router, std::shared_ptr<const Config> config);

  std::shared_ptr<const Config> config() const;
  void Configure(std::shared_ptr<const Config> config);

  // Takes `admission` with its caller and client, and fills in the rest. An admitted call must
  // Leave().
  absl::Status Admit(const std::string& path, const std::shared_ptr<ServerCall>& call,
                     Admission& admission);
  void Leave(const ServerCall* call, const Admission& admission, absl::StatusCode outcome);

  // Counts memory that a call holds or, if negative, has given back.
  void Charge(int64_t bytes) { held_bytes_.fetch_add(bytes, std::memory_order_relaxed); }
  // Refuses more work while calls hold too much.
  absl::Status CheckMemory(const Admission& admission) const;

  // Refuses every later call.
  void Close();
  void WaitUntilEmpty(Instant deadline) const;

  std::vector<std::shared_ptr<ServerCall>> Calls() const;
  CallCounts Counts() const;

 private:
  absl::Status Check(const std::string& path, const Admission& admission) const;
  void ReportRefusal(const Admission& admission, const absl::Status& refusal);

  const Router& router_;
  absl::flat_hash_map<std::string, const Router::Route*> routes_;

  std::atomic<int64_t> held_bytes_ = 0;
  mutable std::mutex mutex_;
  mutable std::condition_variable emptied_;
  std::shared_ptr<const Config> config_;
  bool closed_ = false;
  absl::flat_hash_map<const ServerCall*, std::weak_ptr<ServerCall>> calls_;
  absl::flat_hash_map<ClientId, int> calls_by_client_;
  absl::flat_hash_map<std::pair<const Router::Route*, absl::StatusCode>, uint64_t> ended_;
  Instant next_refusal_log_;
};

}  // namespace ibfab::rpc
