#include "client/cli/cr_output.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <limits>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"

namespace ibfab::cli {
namespace {

constexpr double kJsonNull = std::numeric_limits<double>::quiet_NaN();
constexpr size_t kDwordsInARow = 4;
constexpr size_t kDwordsInADumpLine = 8;

std::string Describe(const v1::CrDevice& device) {
  if (device.lid() == 0) return device.target();
  return device.name().empty() ? absl::StrCat("LID ", device.lid())
                               : absl::StrCat(device.name(), " (LID ", device.lid(), ")");
}

// Equal for results that say the same.
std::string GroupKey(const v1::CrReadResult& result) {
  if (result.has_error()) return absl::StrCat(result.error().reason(), result.error().mad_status());
  v1::CrReadResult values = result;
  values.clear_device();
  return values.SerializeAsString();
}

}  // namespace

std::string Hex32(uint32_t value) { return absl::StrCat("0x", absl::Hex(value, absl::kZeroPad8)); }

const std::string& NameOf(const v1::CrDevice& device) {
  return device.name().empty() ? device.target() : device.name();
}

std::string LidOf(const v1::CrDevice& device) {
  return device.lid() == 0 ? "-" : absl::StrCat(device.lid());
}

std::string NameOf(const v1::CrChip& chip) {
  return chip.name().empty() ? absl::StrCat("unknown (0x", absl::Hex(chip.hardware_id()), ")")
                             : chip.name();
}

std::string ListDevices(const std::vector<v1::CrDevice>& devices) {
  constexpr size_t kListed = 8;
  std::string list;
  for (size_t i = 0; i < std::min(kListed, devices.size()); ++i) {
    absl::StrAppend(&list, i == 0 ? "" : ", ", Describe(devices[i]));
  }
  if (devices.size() > kListed) absl::StrAppend(&list, " and ", devices.size() - kListed, " more");
  return Printable(list);
}

void AddChip(JsonLine& line, const v1::CrChip& chip) {
  if (!chip.name().empty()) line.Add("chip", chip.name());
  line.Add("hardware_id", chip.hardware_id()).Add("revision", chip.revision());
}

void AddValues(JsonLine& line, const v1::CrReadResult& result, const CrRanges& ranges) {
  if (result.has_error()) return;
  if (result.skipped().empty()) {
    line.AddArray("values", result.values());
    return;
  }
  line.BeginArray("values");
  for (int i = 0; i < result.values_size(); ++i) {
    absl::c_binary_search(result.skipped(), static_cast<uint32_t>(i))
        ? line.Element(kJsonNull)
        : line.Element(result.values(i));
  }
  line.EndArray().BeginArray("skipped");
  auto range = ranges.begin();
  uint32_t range_start = 0;
  for (const uint32_t place : result.skipped()) {
    while (range != ranges.end() && place - range_start >= range->count())
      range_start += range++->count();
    if (range != ranges.end()) line.Element(range->address() + 4 * (place - range_start));
  }
  line.EndArray();
}

std::vector<uint32_t> AddressesOf(const CrRanges& ranges) {
  std::vector<uint32_t> addresses;
  for (const v1::CrRange& range : ranges) {
    for (uint32_t i = 0; i < range.count(); ++i) addresses.push_back(range.address() + 4 * i);
  }
  return addresses;
}

std::vector<std::string> ValueCells(const v1::CrReadResult& result) {
  std::vector<std::string> cells;
  cells.reserve(result.values_size());
  for (const uint32_t value : result.values()) cells.push_back(Hex32(value));
  for (const uint32_t place : result.skipped()) cells.at(place) = "(skipped) ";
  return cells;
}

ProgressLine::ProgressLine(Output& out)
    : out_(out), show_from_(isatty(STDERR_FILENO) != 0 ? Instant::clock::now() + 100ms : kNever) {}

void ProgressLine::Hide() {
  if (std::exchange(shown_, false)) std::fputs("\r\033[K", stderr);
}

void ProgressLine::Show(const v1::CrProgress& progress) {
  if (show_from_ == kNever || progress.finished() == progress.total()) return;
  out_.Flush();
  std::fprintf(stderr, "%u of %u devices", progress.finished(), progress.total());
  shown_ = true;
}

void ReadPrinter::Add(const v1::CrReadResult& result) {
  if (!result.continued() && !parts_) return Print(result);
  if (!parts_) *parts_.emplace().mutable_device() = result.device();
  for (const uint32_t place : result.skipped()) parts_->add_skipped(parts_->values_size() + place);
  parts_->mutable_values()->MergeFrom(result.values());
  if (result.continued()) return;
  Print(*parts_);
  parts_.reset();
}

void ReadPrinter::Print(const v1::CrReadResult& result) {
  if (result.has_error()) session_.MarkFailed();
  skipped_any_ = skipped_any_ || !result.skipped().empty();
  if (group_) {
    const auto [place, is_new] = group_of_.try_emplace(GroupKey(result), groups_.size());
    if (is_new) groups_.push_back({result});
    groups_[place->second].devices.push_back(result.device());
  } else if (session_.json()) {
    JsonLine line = session_.out().Json();
    AddItem(session_, line, result);
    AddValues(line, result, ranges_);
  } else if (addresses().size() <= kDwordsInARow) {
    PrintRow(result);
  } else {
    session_.out().Print(Printable(Describe(result.device())) + ":\n");
    PrintDump(result);
  }
}

void ReadPrinter::PrintRow(const v1::CrReadResult& result) {
  if (!table_) {
    std::vector<Table::Column> columns = {{"DEVICE"}, {"LID", Table::kRight}};
    for (const uint32_t address : addresses())
      columns.push_back({absl::StrCat("AT 0x", absl::Hex(address))});
    // An empty last column lets an error run on.
    columns.emplace_back();
    table_.emplace(session_.out(), std::move(columns));
  }
  std::vector<std::string> cells = ValueCells(result);
  cells.insert(cells.begin(), {NameOf(result.device()), LidOf(result.device())});
  if (result.has_error()) cells.push_back(result.error().message());
  table_->AddRow(cells);
}

void ReadPrinter::PrintDump(const v1::CrReadResult& result, const v1::CrReadResult* unless_as_in) {
  if (result.has_error())
    return session_.out().Print("  " + Printable(result.error().message()) + "\n");
  const std::vector<std::string> cells = ValueCells(result);
  const std::vector<uint32_t>& at = addresses();
  std::string text;
  size_t in_line = 0;
  size_t previous = 0;
  for (size_t i = 0; i < cells.size(); ++i) {
    if (unless_as_in != nullptr && result.values(i) == unless_as_in->values(i)) continue;
    if (text.empty() || in_line == kDwordsInADumpLine || at.at(i) != at.at(previous) + 4) {
      absl::StrAppend(&text, text.empty() ? "  " : "\n  ", Hex32(at.at(i)), ":");
      in_line = 0;
    }
    absl::StrAppend(&text, " ", cells[i]);
    ++in_line;
    previous = i;
  }
  session_.out().Print(text + "\n");
}

void ReadPrinter::PrintGroup(const Group& group, const Group& largest) {
  const v1::CrReadResult& result = group.first;
  if (session_.json()) {
    JsonLine line = session_.out().Json();
    session_.AddOutcome(line, result.device().target(),
                        result.has_error() ? &result.error() : nullptr);
    line.Add("count", group.devices.size()).BeginArray("targets");
    for (const v1::CrDevice& device : group.devices) line.Element(device.target());
    line.EndArray().BeginArray("lids");
    for (const v1::CrDevice& device : group.devices) line.Element(device.lid());
    AddValues(line.EndArray(), result, ranges_);
    return;
  }
  const bool compare = &group != &largest && result.values_size() > 1 &&
                       result.values_size() == largest.first.values_size() &&
                       absl::c_equal(result.skipped(), largest.first.skipped());
  session_.out().Print(absl::StrCat(
      group.devices.size(), group.devices.size() == 1 ? " device" : " devices",
      compare ? ", as the first group except here: " : ": ", ListDevices(group.devices), "\n"));
  PrintDump(result, compare ? &largest.first : nullptr);
}

void ReadPrinter::Finish() {
  std::ranges::stable_sort(groups_, std::greater(),
                           [](const Group& g) { return g.devices.size(); });
  for (const Group& group : groups_) PrintGroup(group, groups_.front());
  table_.reset();
  session_.out().Flush();
  if (skipped_any_) Warn("semaphores were skipped, as reading one takes it");
}

const std::vector<uint32_t>& ReadPrinter::addresses() {
  if (addresses_.empty()) addresses_ = AddressesOf(ranges_);
  return addresses_;
}

}  // namespace ibfab::cli
