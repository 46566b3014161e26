#include "client/cli/path_options.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "common/text.h"
#include "common/units.h"

namespace ibfab::cli {
namespace {

using Constraint = v1::PathConstraint;
using CodeParser = absl::StatusOr<uint64_t> (*)(absl::string_view);

absl::StatusOr<uint64_t> ParseMtu(absl::string_view text) {
  const std::optional<uint64_t> bytes = ParseNumber(text);
  if (const auto code = bytes && *bytes <= 4096 ? MtuCode(*bytes) : std::nullopt) return *code;
  return absl::InvalidArgumentError(Quoted(text) + " is not 256, 512, 1024, 2048 or 4096");
}

absl::StatusOr<uint64_t> ParseRate(absl::string_view text) {
  double gbps = 0;
  if (const auto code = ParseValue(text, &gbps).ok() ? RateCode(gbps) : std::nullopt) return *code;
  return absl::InvalidArgumentError(Quoted(text) +
                                    " is not an InfiniBand rate in Gb/s, such as 56, 100 or 400");
}

absl::StatusOr<uint64_t> ParseLifetime(absl::string_view text) { return ParseInRange(text, 0, 63); }

absl::Status ParseConstraint(absl::string_view text, CodeParser parse, Constraint& out) {
  if (absl::EqualsIgnoreCase(text, "best")) {
    out.set_selector(Constraint::SELECTOR_BEST);
    return absl::OkStatus();
  }
  out.set_selector(absl::ConsumePrefix(&text, ">")   ? Constraint::SELECTOR_GREATER_THAN
                   : absl::ConsumePrefix(&text, "<") ? Constraint::SELECTOR_LESS_THAN
                                                     : Constraint::SELECTOR_EXACTLY);
  const absl::StatusOr<uint64_t> code = parse(absl::StripAsciiWhitespace(text));
  if (code.ok()) out.set_code(*code);
  return code.status();
}

}  // namespace

void PathOptions::Define(Options& options, bool all_pairs_by_default) {
  all_pairs_by_default_ = all_pairs_by_default;
  options.Value("from", "TARGET", &from_,
                all_pairs_by_default ? "A source, instead of each target; may be repeated"
                                     : "A source, instead of the daemon's port; may be repeated");
  if (!all_pairs_by_default) {
    options.Flag("all-pairs", &all_pairs_, "From each of the targets to each of them");
  }

  const auto number = [&](const char* name, const char* value_name, uint64_t least, uint64_t most,
                          auto set, const char* help) {
    options.Custom(name, value_name, help, [=, this](absl::string_view text) {
      const absl::StatusOr<uint64_t> value = ParseInRange(text, least, most);
      if (value.ok()) (query_.*set)(*value);
      return value.status();
    });
  };
  using Query = v1::PathQuery;
  number("pkey", "KEY", 1, 0xffff, &Query::set_pkey, "In this partition, such as 0x8001");
  number("service-id", "ID", 0, UINT64_MAX, &Query::set_service_id, "For this service");
  number("qos-class", "N", 0, 0xfff, &Query::set_qos_class, "For this QoS class");
  number("sl", "N", 0, 15, &Query::set_sl, "On this service level");
  number("traffic-class", "N", 0, 255, &Query::set_traffic_class, "For this traffic class");
  number("max-paths", "N", 1, 127, &Query::set_max_paths, "Up to N paths a pair, under LMC");
  options.Custom("reversible", "", "Only paths that also work in the other direction",
                 [this](absl::string_view) {
                   query_.set_reversible(true);
                   return absl::OkStatus();
                 });

  const auto constraint = [&](const char* name, const char* value_name, CodeParser parse,
                              Constraint* (Query::*field)(), const char* help) {
    options.Custom(name, value_name, help, [=, this](absl::string_view text) {
      return ParseConstraint(text, parse, *(query_.*field)());
    });
  };
  constraint("mtu", "BYTES", ParseMtu, &Query::mutable_mtu,
             "Such as 2048, '>1024', '<4096' or best");
  constraint("rate", "GBPS", ParseRate, &Query::mutable_rate, "Such as 100, '>56', '<400' or best");
  constraint("packet-lifetime", "CODE", ParseLifetime, &Query::mutable_packet_lifetime,
             "Such as 18, '<18' or best, for 4.096 us times 2^CODE");
}

absl::StatusOr<v1::PathMatrix> PathOptions::Matrix(const Session& session) const {
  if (all_pairs_ && !from_.empty()) {
    return absl::InvalidArgumentError(
        "--all-pairs takes its sources from the targets: drop --from");
  }
  v1::PathMatrix matrix;
  *matrix.mutable_query() = query_;
  const bool all_pairs = all_pairs_ || (all_pairs_by_default_ && from_.empty());
  absl::Status status = AddTargets(from_, matrix.mutable_sources());
  status.Update(AddTargets(session.arguments(),
                           all_pairs ? matrix.mutable_sources() : matrix.mutable_destinations()));
  if (!status.ok()) return status;
  return matrix;
}

}  // namespace ibfab::cli
