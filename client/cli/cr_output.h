#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/cli/cr_input.h"
#include "client/cli/session.h"
#include "client/cli/table.h"

// How the CR-space commands show their results.

namespace ibfab::cli {

std::string Hex32(uint32_t value);  // "0x" and eight digits.

// For people: the device's name, or else the target, and its LID, or "-".
const std::string& NameOf(const v1::CrDevice& device);
std::string LidOf(const v1::CrDevice& device);
std::string NameOf(const v1::CrChip& chip);

// "a (LID 1), b (LID 2) and 5 more".
std::string ListDevices(const std::vector<v1::CrDevice>& devices);

// Adds a batch item's outcome and the fields of its device.
template <typename Result>
void AddItem(Session& session, JsonLine& line, const Result& result) {
  const v1::CrDevice& device = result.device();
  session.AddOutcome(line, device.target(), result.has_error() ? &result.error() : nullptr);
  if (device.lid() != 0) line.Add("lid", device.lid());
  if (device.port_guid() != 0) line.Add("port_guid", Guid{device.port_guid()});
  if (!device.name().empty()) line.Add("name", device.name());
}

void AddChip(JsonLine& line, const v1::CrChip& chip);

// Adds "values", with null for each semaphore that was skipped, and their addresses as "skipped".
void AddValues(JsonLine& line, const v1::CrReadResult& result, const CrRanges& ranges);

std::vector<uint32_t> AddressesOf(const CrRanges& ranges);

// Each value in hexadecimal, or a word that says that it was skipped.
std::vector<std::string> ValueCells(const v1::CrReadResult& result);

// "120 of 2048" on standard error, if that is a terminal and the call is taking a while.
class ProgressLine {
 public:
  explicit ProgressLine(Output& out);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { Hide(); }

  void Hide();  // Before printing.
  void Show(const v1::CrProgress& progress);

 private:
  Output& out_;
  Instant show_from_;
  bool shown_ = false;
};

// Makes a batch call with a progress line. `on_response` takes each const Response&.
template <typename Response, typename Request, typename OnResponse>
absl::Status StreamWithProgress(Session& session, Request& request, OnResponse on_response) {
  ProgressLine progress(session.out());
  return session.Stream<Response>(request, [&](const Response& response) {
    progress.Hide();
    on_response(response);
    progress.Show(response.progress());
  });
}

// Prints the results of a read: a row or a dump for each device, or one for each group of devices
// that gave the same.
class ReadPrinter {
 public:
  ReadPrinter(Session& session, const CrRanges& ranges, bool group)
      : session_(session), ranges_(ranges), group_(group) {}

  void Add(const v1::CrReadResult& result);
  void Finish();

 private:
  struct Group {
    v1::CrReadResult first;
    std::vector<v1::CrDevice> devices;
  };

  void Print(const v1::CrReadResult& result);
  void PrintRow(const v1::CrReadResult& result);
  void PrintDump(const v1::CrReadResult& result, const v1::CrReadResult* unless_as_in = nullptr);
  void PrintGroup(const Group& group, const Group& largest);
  const std::vector<uint32_t>& addresses();

  Session& session_;
  const CrRanges& ranges_;
  const bool group_;
  std::vector<uint32_t> addresses_;
  std::optional<v1::CrReadResult> parts_;
  std::optional<Table> table_;
  std::map<std::string, size_t> group_of_;
  std::vector<Group> groups_;
  bool skipped_any_ = false;
};

}  // namespace ibfab::cli
