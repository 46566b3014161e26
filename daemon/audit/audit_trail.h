#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "common/json/json_line.h"
#include "daemon/audit/audit_log.h"

namespace ibfab {

// The "v" of every record. Within a version, fields and events are only added.
inline constexpr int kAuditVersion = 1;
inline constexpr size_t kMaxAuditReasonBytes = 1024;

// Who asks for something, where and why.
struct AuditOrigin {
  std::optional<uint32_t> uid;
  std::optional<uint32_t> login_uid;
  std::optional<uint32_t> pid;
  std::vector<std::string> identities;  // Over TLS.
  std::string peer;                     //
  std::string fabric;
  std::string reason;  // The caller's own words.
};

// The audit records of one request. They share an id, and each repeats the origin, so that a line
// stands alone. To change something:
//
//   trail.Add("sa_set", [&](JsonLine& line) { line.Add("attribute", attribute); });
//   trail.Commit([this](const absl::Status& status) { if (status.ok()) Send(); });
//   ...
//   trail.Note("outcome", [&](JsonLine& line) { line.Add("outcome", "unknown"); });
//
// Use on one thread. The log must outlive it.
class AuditTrail {
 public:
  using Fields = absl::FunctionRef<void(JsonLine&)>;
  // Runs a task on the trail's thread, later. It is called from any thread while the trail exists.
  using Post = std::function<void(absl::AnyInvocable<void()>)>;

  // Only Commit needs `post`.
  AuditTrail(AuditLog& log, AuditOrigin origin, Post post = nullptr);
  AuditTrail(const AuditTrail&) = delete;
  AuditTrail& operator=(const AuditTrail&) = delete;
  ~AuditTrail();

  const std::string& id() const { return id_; }

  // Holds a record of what is about to be done, for the next Commit.
  void Add(absl::string_view event, Fields fields);

  // Flushes those records, if any, and every earlier note to the disk. `done` runs on the trail's
  // thread, unless the trail is destroyed first. Change nothing unless it gets OK.
  void Commit(AuditLog::Done done);

  // Records what has happened, without waiting.
  void Note(absl::string_view event, Fields fields);

  // Records that `action`, such as "cr_write", was refused as a whole.
  void Refuse(absl::string_view action, const absl::Status& why, Fields fields);
  void Refuse(absl::string_view action, const absl::Status& why);

 private:
  struct Mailbox;

  void Format(absl::string_view event, Fields fields, std::string& out) const;

  AuditLog& log_;
  const AuditOrigin origin_;
  const std::string id_;
  std::string held_;
  std::shared_ptr<Mailbox> mailbox_;
};

// Adds the fields that every record starts with.
void BeginAuditRecord(JsonLine& line, absl::string_view event);

// Adds "cause", the stable reason, and "error", unless `status` is OK.
void AddAuditError(JsonLine& line, const absl::Status& status);

}  // namespace ibfab
