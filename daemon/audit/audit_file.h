#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <thread>

#include "common/time.h"
#include "daemon/audit/audit_log.h"

namespace ibfab {

inline constexpr char kAuditFileName[] = "audit.log";  // In the state folder.

struct AuditLimits {
  size_t waiting_bytes = 256 << 20;  // Past it commits fail, and notes are only counted.
  int refusals_per_minute = 600;
};

// The audit log on disk, written by a thread of its own. Whatever waits goes out in one flush.
//
// The file is opened for each flush, so it may be renamed at any time, and it is only appended to.
// A line that a crash or a full disk cut short is left there, and the next record starts a new one.
class AuditFile : public AuditLog {
 public:
  // Creates neither the file nor its folder until there is something to write.
  explicit AuditFile(std::string path, AuditLimits limits = {});
  // Makes a last attempt to write what waits.
  ~AuditFile() override;

  void Commit(std::string lines, Done done) override;
  void Note(std::string lines) override;
  void NoteRefusal(std::string line) override;

  // Waits until earlier notes are in the file, or cannot be put there.
  void AwaitNotes();

  const std::string& path() const { return path_; }
  bool healthy() const;  // Whether the last attempt to write succeeded.

 private:
  struct Entry {
    std::string lines;
    Done done;  // Null for notes.
  };

  void Run();
  void Flush(std::unique_lock<std::mutex>& lock);
  void Keep(std::string lines);
  void FlushBy(Instant when);

  const std::string path_;
  const AuditLimits limits_;
  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Entry> waiting_;
  size_t waiting_bytes_ = 0;
  Instant flush_at_ = kNever;
  Instant minute_start_;
  int refusals_this_minute_ = 0;
  uint64_t omitted_ = 0;
  absl::Status health_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace ibfab
