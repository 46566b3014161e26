#include "daemon/rpc/gate.h"

#include <spdlog/spdlog.h>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "daemon/config/config.h"
#include "daemon/rpc/roles.h"
#include "google/protobuf/descriptor.h"

namespace ibfab::rpc {

Gate::Gate(const Router& router, std::shared_ptr<const Config> config)
    : router_(router), config_(std::move(config)) {
  for (const auto& [path, route] : router.routes()) routes_[path] = &route;
}

std::shared_ptr<const Config> Gate::config() const {
  const std::lock_guard lock(mutex_);
  return config_;
}

void Gate::Configure(std::shared_ptr<const Config> config) {
  const std::lock_guard lock(mutex_);
  config_.swap(config);
}

absl::Status Gate::Admit(const std::string& path, const std::shared_ptr<ServerCall>& call,
                         Admission& admission) {
  if (const auto found = routes_.find(path); found != routes_.end()) {
    admission.route = found->second;
  }
  std::unique_lock lock(mutex_);
  admission.config = config_;
  admission.role = RoleOf(*admission.caller, config_->access);
  absl::Status verdict = Check(path, admission);
  if (verdict.ok()) {
    calls_.emplace(call.get(), call);
    ++calls_by_client_[admission.client];
    return verdict;
  }
  ++ended_[{admission.route, verdict.code()}];
  lock.unlock();
  if (absl::IsPermissionDenied(verdict)) ReportRefusal(admission, verdict);
  return verdict;
}

absl::Status Gate::Check(const std::string& path, const Admission& admission) const {
  const Caller& caller = *admission.caller;
  const char* members = caller.uid ? "_groups" : "_identities";
  if (admission.role == Role::kNone) {
    return Fail(kNoRole, absl::StrCat("permission denied: ", ToString(caller),
                                      " has no role; an admin can grant one with access.reader",
                                      members, " in the daemon's configuration"));
  }
  if (admission.route == nullptr) {
    return absl::UnimplementedError(absl::StrCat("this daemon has no RPC ", Quoted(path)));
  }
  const std::optional<Role> needed = admission.route->role;
  if (!needed) return absl::PermissionDeniedError(absl::StrCat("no role may call ", path));
  if (admission.role < *needed) {
    return Fail(kRoleTooLow,
                absl::StrCat("permission denied: ", admission.route->method->name(), " needs the ",
                             ToString(*needed), " role (access.", ToString(*needed), members,
                             "), and ", ToString(caller), " has ", ToString(admission.role)));
  }
  if (closed_) return Fail(kShuttingDown, "the daemon is shutting down");
  const ServerSettings& limits = config_->server;
  if (std::cmp_greater_equal(calls_.size(), limits.max_calls)) {
    return Fail(kTooManyCalls, absl::StrCat("the daemon has ", calls_.size(),
                                            " calls in progress (server.max_calls)"));
  }
  const auto own = calls_by_client_.find(admission.client);
  if (own != calls_by_client_.end() && own->second >= limits.max_calls_per_client) {
    return Fail(kTooManyCalls, absl::StrCat("this client has ", own->second,
                                            " calls in progress (server.max_calls_per_client)"));
  }
  return absl::OkStatus();
}

absl::Status Gate::CheckMemory(const Admission& admission) const {
  const int64_t held = held_bytes_.load(std::memory_order_relaxed);
  if (std::cmp_less(held, admission.config->server.max_call_bytes)) return absl::OkStatus();
  return Fail(kTooManyCalls, absl::StrCat("the calls in progress hold ", held >> 20,
                                          " MiB (server.max_call_bytes); try again later"));
}

void Gate::ReportRefusal(const Admission& admission, const absl::Status& refusal) {
  // Any local user can be refused for having no role, and must not fill a disk that way.
  if (admission.role != Role::kNone && router_.refusal_observer()) {
    router_.refusal_observer()(*admission.caller, *admission.route, refusal);
  }
  const Instant now = std::chrono::steady_clock::now();
  {
    const std::lock_guard lock(mutex_);
    if (now < next_refusal_log_) return;
    next_refusal_log_ = now + 1s;
  }
  spdlog::warn(std::string(refusal.message()));
}

void Gate::Leave(const ServerCall* call, const Admission& admission, absl::StatusCode outcome) {
  const std::lock_guard lock(mutex_);
  ++ended_[{admission.route, outcome}];
  if (const auto own = calls_by_client_.find(admission.client); --own->second == 0) {
    calls_by_client_.erase(own);
  }
  calls_.erase(call);
  if (closed_ && calls_.empty()) emptied_.notify_all();
}

void Gate::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
}

void Gate::WaitUntilEmpty(Instant deadline) const {
  std::unique_lock lock(mutex_);
  emptied_.wait_until(lock, deadline, [this] { return calls_.empty(); });
}

std::vector<std::shared_ptr<ServerCall>> Gate::Calls() const {
  std::vector<std::shared_ptr<ServerCall>> calls;
  const std::lock_guard lock(mutex_);
  for (const auto& [key, weak] : calls_) {
    if (auto call = weak.lock()) calls.push_back(std::move(call));
  }
  return calls;
}

CallCounts Gate::Counts() const {
  const std::lock_guard lock(mutex_);
  CallCounts counts{.in_progress = calls_.size()};
  for (const auto& [key, count] : ended_) {
    const auto& [route, code] = key;
    counts.ended[{route != nullptr ? route->method->full_name() : "unknown", code}] = count;
  }
  return counts;
}

}  // namespace ibfab::rpc
