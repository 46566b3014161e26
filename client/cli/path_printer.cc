#include "client/cli/path_printer.h"

#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "client/paths.h"
#include "common/units.h"

namespace ibfab::cli {
namespace {

std::vector<Table::Column> Columns(bool show_source, bool watching) {
  std::vector<Table::Column> columns;
  if (watching) columns.push_back({"TIME"});
  if (show_source) columns.push_back({"SOURCE"});
  columns.insert(columns.end(), {{"DESTINATION"},
                                 {"SLID", Table::kRight},
                                 {"DLID", Table::kRight},
                                 {"SL", Table::kRight},
                                 {"PKEY"},
                                 {"MTU", Table::kRight},
                                 {"RATE", Table::kRight},
                                 {"AGE", Table::kRight},
                                 {"DGID"}});
  return columns;
}

const std::string& NameOf(const v1::PortLabel& label) {
  return label.name().empty() ? label.target() : label.name();
}

std::string WithUnit(double value, const char* unit, uint32_t code) {
  if (value == 0) return absl::StrCat("code ", code);
  const auto whole = static_cast<uint32_t>(value);
  return whole == value ? absl::StrCat(whole, unit) : absl::StrCat(value, unit);
}

}  // namespace

PathPrinter::PathPrinter(Session& session, bool show_source, bool watching)
    : session_(session),
      show_source_(show_source),
      watching_(watching),
      table_(session.out(), Columns(show_source, watching)) {}

void PathPrinter::Print(const v1::PortLabel& source, const v1::PortLabel& destination,
                        const v1::PathResult& path) {
  if (path.has_error() && !watching_) session_.MarkFailed();
  if (session_.json()) return PrintJson(source, destination, path);

  cells_.clear();
  if (watching_) cells_.push_back(absl::FormatTime("%T", absl::Now(), absl::LocalTimeZone()));
  if (show_source_) cells_.push_back(NameOf(source));
  cells_.push_back(NameOf(destination));
  if (path.has_error()) {
    cells_.push_back(path.error().message());
  } else {
    cells_.insert(cells_.end(),
                  {absl::StrCat(path.slid()), absl::StrCat(path.dlid()), absl::StrCat(path.sl()),
                   absl::StrCat("0x", absl::Hex(path.pkey(), absl::kZeroPad4)),
                   WithUnit(MtuBytes(path.mtu_code()), " B", path.mtu_code()),
                   WithUnit(RateGbps(path.rate_code()), " Gb/s", path.rate_code()),
                   absl::StrCat(path.stale() ? "stale " : "", path.age_ms() / 1000, " s"),
                   TextOf(DestinationGid(path))});
  }
  table_.AddRow(cells_);
}

void PathPrinter::PrintJson(const v1::PortLabel& source, const v1::PortLabel& destination,
                            const v1::PathResult& path) {
  JsonLine line = session_.out().Json();
  if (watching_) {
    line.Add("type", "path");
    line.Add("time", absl::FormatTime("%FT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone()));
  }
  line.Add("target", destination.target()).Add("ok", !path.has_error());
  if (path.has_error())
    line.Add("reason", path.error().reason()).Add("error", path.error().message());
  if (!destination.name().empty()) line.Add("name", destination.name());
  if (show_source_) line.Add("source", source.target()).Add("source_name", source.name());
  if (path.sgid_guid() != 0) line.Add("sgid", TextOf(SourceGid(path)));
  if (path.dgid_guid() != 0) line.Add("dgid", TextOf(DestinationGid(path)));
  if (path.has_error()) return;

  line.Add("slid", path.slid()).Add("dlid", path.dlid());
  line.Add("sl", path.sl()).Add("pkey", path.pkey());
  line.Add("mtu_bytes", MtuBytes(path.mtu_code())).Add("rate_gbps", RateGbps(path.rate_code()));
  line.Add("mtu_code", path.mtu_code()).Add("rate_code", path.rate_code());
  line.Add("packet_lifetime_code", path.packet_lifetime_code());
  line.Add("traffic_class", path.traffic_class()).Add("flow_label", path.flow_label());
  line.Add("hop_limit", path.hop_limit()).Add("reversible", path.reversible());
  line.Add("preference", path.preference()).Add("rank", path.rank());
  line.Add("cached", path.cached()).Add("stale", path.stale()).Add("age_ms", path.age_ms());
}

const std::string& PathPrinter::TextOf(const Gid& gid) {
  std::string& text = gids_[gid];
  if (text.empty()) text = ToString(gid);
  return text;
}

}  // namespace ibfab::cli
