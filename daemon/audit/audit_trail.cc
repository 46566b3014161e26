#include "daemon/audit/audit_trail.h"

#include <mutex>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace ibfab {
namespace {

std::string NewId() {
  std::random_device random;
  return absl::StrCat(
      absl::Hex(std::uniform_int_distribution<uint64_t>()(random), absl::kZeroPad16));
}

}  // namespace

// Lets the log's thread reach a trail that may be gone.
struct AuditTrail::Mailbox {
  std::mutex mutex;
  Post post;
  bool open = true;  // Only the trail's thread writes it.
};

AuditTrail::AuditTrail(AuditLog& log, AuditOrigin origin, Post post)
    : log_(log), origin_(std::move(origin)), id_(NewId()), mailbox_(std::make_shared<Mailbox>()) {
  mailbox_->post = std::move(post);
}

AuditTrail::~AuditTrail() {
  const std::lock_guard lock(mailbox_->mutex);
  mailbox_->open = false;
}

void AuditTrail::Add(absl::string_view event, Fields fields) { Format(event, fields, held_); }

void AuditTrail::Commit(AuditLog::Done done) {
  log_.Commit(std::exchange(held_, {}),
              [mailbox = mailbox_, done = std::move(done)](const absl::Status& status) mutable {
                const std::lock_guard lock(mailbox->mutex);
                if (!mailbox->open) return;
                mailbox->post([mailbox, done = std::move(done), status]() mutable {
                  if (mailbox->open) done(status);
                });
              });
}

void AuditTrail::Note(absl::string_view event, Fields fields) {
  std::string line;
  Format(event, fields, line);
  log_.Note(std::move(line));
}

void AuditTrail::Refuse(absl::string_view action, const absl::Status& why, Fields fields) {
  const auto refusal = [&](JsonLine& line) {
    line.Add("action", action);
    fields(line);
    AddAuditError(line, why);
  };
  std::string line;
  Format("refused", refusal, line);
  log_.NoteRefusal(std::move(line));
}

void AuditTrail::Refuse(absl::string_view action, const absl::Status& why) {
  Refuse(action, why, [](JsonLine&) {});
}

void AuditTrail::Format(absl::string_view event, Fields fields, std::string& out) const {
  JsonLine line(&out);
  BeginAuditRecord(line, event);
  line.Add("request", id_);
  if (origin_.uid) line.Add("uid", *origin_.uid);
  if (origin_.login_uid) line.Add("login_uid", *origin_.login_uid);
  if (origin_.pid) line.Add("pid", *origin_.pid);
  if (!origin_.identities.empty()) line.AddArray("identities", origin_.identities);
  if (!origin_.peer.empty()) line.Add("peer", origin_.peer);
  if (!origin_.fabric.empty()) line.Add("fabric", origin_.fabric);
  if (!origin_.reason.empty()) {
    line.Add("reason", absl::string_view(origin_.reason).substr(0, kMaxAuditReasonBytes));
  }
  fields(line);
}

void BeginAuditRecord(JsonLine& line, absl::string_view event) {
  line.Add("v", kAuditVersion)
      .Add("time", absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", absl::Now(), absl::UTCTimeZone()))
      .Add("event", event);
}

void AddAuditError(JsonLine& line, const absl::Status& status) {
  if (!status.ok()) line.Add("cause", ReasonOf(status)).Add("error", status.message());
}

}  // namespace ibfab
