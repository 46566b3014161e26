#include "daemon/audit/audit_file.h"

#include <fcntl.h>
#include <pthread.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <future>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "daemon/audit/audit_trail.h"

namespace ibfab {
namespace {

// Notes wait this long for company, so that a batch's outcomes share a flush.
constexpr Duration kNoteDelay = 100ms;
constexpr Duration kRetryDelay = 1s;

// These return false with errno set.

// Takes what has been written off the front of `text`.
bool WriteAll(int fd, absl::string_view& text) {
  while (!text.empty()) {
    const ssize_t count = write(fd, text.data(), text.size());
    if (count < 0) return false;
    text.remove_prefix(count);
  }
  return true;
}

bool SyncFolder(const std::filesystem::path& folder) {
  const int fd = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) return false;
  const absl::Cleanup closer = [fd] { close(fd); };
  return fsync(fd) == 0;
}

bool EndTornLine(int fd, off_t size) {
  char last = '\n';
  if (size > 0 && pread(fd, &last, 1, size - 1) < 0) return false;
  absl::string_view newline = last == '\n' ? "" : "\n";
  return WriteAll(fd, newline);
}

// Takes what is known to be on the disk off the front of `text`.
bool Append(const std::string& path, absl::string_view& text) {
  const std::filesystem::path folder = std::filesystem::path(path).parent_path() / ".";
  std::error_code reported_by_open;
  std::filesystem::create_directories(folder, reported_by_open);
  const int fd = open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0640);
  if (fd < 0) return false;
  const absl::Cleanup closer = [fd] { close(fd); };
  struct stat info {};
  // The lock keeps lines whole if two daemons share the file.
  if (flock(fd, LOCK_EX) != 0 || fstat(fd, &info) != 0) return false;
  // A new file is not durable until its name is.
  if (info.st_size == 0 && !SyncFolder(folder)) return false;
  absl::string_view rest = text;
  const bool whole = EndTornLine(fd, info.st_size) && WriteAll(fd, rest);
  const int write_error = errno;
  if (fdatasync(fd) == 0) {
    text = rest;
    if (whole) return true;
  }
  if (!whole) errno = write_error;
  return false;
}

absl::Status CannotWrite(const std::string& path, absl::string_view why) {
  return Fail(kAuditFailed,
              absl::StrCat("cannot write the audit log ", Printable(path), ": ", why));
}

}  // namespace

AuditFile::AuditFile(std::string path, AuditLimits limits)
    : path_(std::move(path)), limits_(limits), thread_([this] { Run(); }) {}

AuditFile::~AuditFile() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    wake_.notify_one();
  }
  thread_.join();
}

void AuditFile::Commit(std::string lines, Done done) {
  std::unique_lock lock(mutex_);
  if (waiting_bytes_ + lines.size() > limits_.waiting_bytes) {
    lock.unlock();
    return done(CannotWrite(path_, "too many records are waiting for the disk"));
  }
  waiting_bytes_ += lines.size();
  waiting_.push_back({std::move(lines), std::move(done)});
  FlushBy(Instant::clock::now());
}

void AuditFile::Note(std::string lines) {
  const std::lock_guard lock(mutex_);
  Keep(std::move(lines));
}

void AuditFile::NoteRefusal(std::string line) {
  const std::lock_guard lock(mutex_);
  const Instant now = Instant::clock::now();
  if (refusals_this_minute_ == 0 || now - minute_start_ >= 1min) {
    minute_start_ = now;
    refusals_this_minute_ = 0;
  }
  if (refusals_this_minute_ == limits_.refusals_per_minute) {
    ++omitted_;
    return FlushBy(minute_start_ + 1min);
  }
  ++refusals_this_minute_;
  Keep(std::move(line));
}

void AuditFile::AwaitNotes() {
  std::promise<void> flushed;
  const std::future<void> waiter = flushed.get_future();
  Commit("", [flushed = std::move(flushed)](const absl::Status&) mutable { flushed.set_value(); });
  waiter.wait();
}

bool AuditFile::healthy() const {
  const std::lock_guard lock(mutex_);
  return health_.ok();
}

void AuditFile::Keep(std::string lines) {
  FlushBy(Instant::clock::now() + kNoteDelay);
  if (waiting_bytes_ + lines.size() > limits_.waiting_bytes) {
    omitted_ += std::ranges::count(lines, '\n');
    return;
  }
  waiting_bytes_ += lines.size();
  waiting_.push_back({std::move(lines)});
}

void AuditFile::FlushBy(Instant when) {
  if (when >= flush_at_) return;
  flush_at_ = when;
  wake_.notify_one();
}

void AuditFile::Run() {
  pthread_setname_np(pthread_self(), "audit");
  // A limit on file sizes must fail the write, not end the daemon with SIGXFSZ.
  sigset_t signals;
  sigfillset(&signals);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (Instant::clock::now() >= flush_at_) {
      Flush(lock);
    } else {
      wake_.wait_until(lock, flush_at_);
    }
  }
  if (!waiting_.empty() || omitted_ > 0) Flush(lock);
  for (const Entry& entry : waiting_) {
    for (const Line& line : ContentLines(entry.lines)) {
      spdlog::critical("missing from the audit log: {}", std::string(line.text));
    }
  }
}

void AuditFile::Flush(std::unique_lock<std::mutex>& lock) {
  flush_at_ = kNever;
  std::deque<Entry> entries = std::exchange(waiting_, {});
  const size_t counted_bytes = waiting_bytes_;
  const uint64_t omitted = std::exchange(omitted_, 0);
  lock.unlock();

  std::string text;
  for (const Entry& entry : entries) text += entry.lines;
  if (omitted > 0) {
    JsonLine line(&text);
    BeginAuditRecord(line, "omitted");
    line.Add("records", omitted);
  }
  absl::string_view rest = text;
  absl::Status status;
  if (!rest.empty() && !Append(path_, rest))
    status = CannotWrite(path_, std::generic_category().message(errno));

  // Notes are kept from the first line that is not whole on the disk.
  size_t safe = absl::string_view(text).substr(0, text.size() - rest.size()).rfind('\n') + 1;
  std::string kept;
  for (const Entry& entry : entries) {
    const size_t written = std::min(safe, entry.lines.size());
    safe -= written;
    if (!entry.done) kept.append(entry.lines, written);
  }

  lock.lock();
  waiting_bytes_ = waiting_bytes_ - counted_bytes + kept.size();
  if (!kept.empty()) waiting_.push_front({std::move(kept)});
  if (!status.ok()) {
    omitted_ += omitted;
    FlushBy(Instant::clock::now() + kRetryDelay);
  }
  const bool changed = !text.empty() && std::exchange(health_, status) != status;
  lock.unlock();

  if (changed && status.ok()) spdlog::info("the audit log can be written again");
  if (changed && !status.ok()) spdlog::error("{}", std::string(status.message()));
  for (Entry& entry : entries) {
    if (entry.done) entry.done(status);
  }
  entries.clear();
  lock.lock();
}

}  // namespace ibfab
