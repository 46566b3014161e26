#include "daemon/service/log.h"

#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>
#include <syslog.h>
#include <unistd.h>

#include <cstdio>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/text.h"
#include "common/time.h"

namespace ibfab {
namespace {

constexpr int kLinesPerPeriod = 200;
constexpr Duration kPeriod = 10s;

class Sink final : public spdlog::sinks::base_sink<std::mutex> {
  void sink_it_(const spdlog::details::log_msg& message) override {
    if (const Instant now = Instant::clock::now(); now >= period_end_) {
      if (lines_ > kLinesPerPeriod) {
        Write(spdlog::level::warn,
              absl::StrCat("left out ", lines_ - kLinesPerPeriod, " lines that came too fast"));
      }
      period_end_ = now + kPeriod;
      lines_ = 0;
    }
    if (message.level == spdlog::level::critical || ++lines_ <= kLinesPerPeriod) {
      Write(message.level, {message.payload.data(), message.payload.size()});
    }
  }

  void flush_() override {}

  void Write(spdlog::level::level_enum level, absl::string_view text) const {
    constexpr std::array kPriorities = {LOG_DEBUG,   LOG_DEBUG, LOG_INFO,
                                        LOG_WARNING, LOG_ERR,   LOG_CRIT};
    const std::string start =
        to_journal_ ? absl::StrCat("<", kPriorities.at(level), ">")
                    : absl::StrCat(absl::FormatTime("%Y-%m-%d %H:%M:%E3S ", absl::Now(),
                                                    absl::LocalTimeZone()),
                                   spdlog::level::to_string_view(level).data(), ": ");
    std::fputs(absl::StrCat(start, Printable(text), "\n").c_str(), stderr);
  }

  // A desktop's terminals inherit the variable too.
  const bool to_journal_ = std::getenv("JOURNAL_STREAM") != nullptr && isatty(STDERR_FILENO) == 0;
  Instant period_end_;
  int64_t lines_ = 0;
};

}  // namespace

void StartLogging() {
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("ibfabd", std::make_shared<Sink>()));
  // Both complain of what callers do, such as failing a handshake or sending bad UTF-8.
  gpr_set_log_function([](gpr_log_func_args* line) { spdlog::warn("gRPC: {}", line->message); });
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel level, const char*, int, const std::string& message) {
        const bool fatal = level == google::protobuf::LOGLEVEL_FATAL;
        spdlog::log(fatal ? spdlog::level::critical : spdlog::level::warn, "Protobuf: {}", message);
      });
}

void SetLogLevel(const std::string& level) { spdlog::set_level(spdlog::level::from_str(level)); }

}  // namespace ibfab
