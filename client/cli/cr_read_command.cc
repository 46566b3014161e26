#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "client/cli/cr_command.h"
#include "client/cli/cr_confirm.h"
#include "client/cli/cr_output.h"
#include "client/cli/watch.h"
#include "common/text.h"

namespace ibfab::cli {
namespace {

struct ReadOptions {
  uint32_t count = 1;
  v1::CrCarrier carrier{};
  bool group = false;
  bool yes = false;
  std::string chip;
  std::string reason;
  Duration interval = 1s;
};

ReadOptions& AddReadOptions(Command& command) {
  command.arguments = "ADDRESS TARGET...";
  auto& options = command.Keep<ReadOptions>();
  command.options.Value("count", "DWORDS", &options.count, "How many dwords from each address on");
  AddCarrierOption(command.options, options.carrier);
  return options;
}

absl::Status FillRequest(Session& session, const ReadOptions& options, auto& request) {
  const absl::Span<const std::string> arguments = session.arguments();
  request.set_carrier(options.carrier);
  absl::Status status = AddRanges(arguments[0], options.count, *request.mutable_ranges());
  return status.ok() ? AddTargets(arguments.subspan(1), request.mutable_targets()) : status;
}

bool IsSemaphore(const v1::CrReadResult& result) { return result.error().reason() == "semaphore"; }

// Reads, under the rules for writes, the semaphores that a plain read would not.
absl::Status TakeSemaphores(Session& session, const ReadOptions& options, uint32_t address,
                            std::vector<v1::CrReadResult>& results) {
  v1::WriteCrRequest request;
  request.set_take_semaphore(address);
  request.set_carrier(options.carrier);
  request.set_chip(Printable(options.chip));
  request.set_reason(Printable(options.reason));
  std::vector<v1::CrReadResult*> places;
  for (v1::CrReadResult& result : results) {
    if (!IsSemaphore(result)) continue;
    places.push_back(&result);
    const v1::CrDevice& device = result.device();
    v1::Target& target = *request.add_targets();
    const bool by_lid = device.port_guid() == 0 || ParseNumber(device.target()) == device.lid();
    by_lid ? target.set_lid(device.lid()) : target.set_guid(device.port_guid());
  }
  if (places.empty()) return absl::OkStatus();
  if (!options.yes && !CanConfirm()) {
    Warn("to take the semaphore, add --yes");
    return absl::OkStatus();
  }
  size_t next = 0;
  return ConfirmAndWrite(session, request, options.yes, [&](const v1::CrWriteResult& taken) {
    v1::CrReadResult& result = *places.at(next++);
    result.clear_error();
    if (taken.has_error()) *result.mutable_error() = taken.error();
    *result.mutable_values() = taken.old_values();
  });
}

absl::Status RunRead(Session& session, const ReadOptions& options) {
  v1::ReadCrRequest request;
  absl::Status status = FillRequest(session, options, request);
  if (!status.ok()) return status;
  const bool one_dword = request.ranges_size() == 1 && request.ranges(0).count() == 1;
  ReadPrinter printer(session, request.ranges(), options.group);
  std::vector<v1::CrReadResult> held;  // From the first semaphore on, to keep the order.
  status = StreamWithProgress<v1::ReadCrResponse>(
      session, request, [&](const v1::ReadCrResponse& response) {
        for (const v1::CrReadResult& result : response.results()) {
          const bool hold = !held.empty() || (one_dword && IsSemaphore(result));
          hold ? held.push_back(result) : printer.Add(result);
        }
      });
  if (status.ok()) status = TakeSemaphores(session, options, request.ranges(0).address(), held);
  for (const v1::CrReadResult& result : held) printer.Add(result);
  printer.Finish();
  return status;
}

void DefineRead(Command& command) {
  command.description =
      "Reads CR-space on every target. ADDRESS counts bytes. It may be several\n"
      "addresses with commas between them, or @FILE with an address and a number of\n"
      "dwords on each line.\n"
      "\n"
      "Reading a semaphore takes it, so the chips' known semaphores are skipped. To\n"
      "read one alone counts as a write, and needs all that cr write needs.";
  command.examples = {"ibfab cr read 0xf0014 all:switches",
                      "ibfab cr read 0x100000 --count 56 --group 'host:dgx-[01-64]'",
                      "ibfab cr read @ranges.txt 17"};
  ReadOptions& options = AddReadOptions(command);
  Options& o = command.options;
  o.Flag("group", &options.group, "Show devices that gave the same values together");
  o.Flag("yes", &options.yes, "For a semaphore: take it without asking");
  o.Value("chip", "CHIP", &options.chip, "For a semaphore: take it only on this kind of chip");
  o.Value("reason", "TEXT", &options.reason, "For a semaphore: why, for the audit log");
  command.run = [&options](Session& session) { return RunRead(session, options); };
}

void PrintIdentityJson(Session& session, const v1::CrIdentity& result) {
  JsonLine line = session.out().Json();
  AddItem(session, line, result);
  if (result.has_chip()) AddChip(line, result.chip());
  if (result.has_firmware_error()) line.Add("firmware_error", result.firmware_error().message());
  if (!result.has_firmware()) return;
  const v1::CrFirmware& firmware = result.firmware();
  line.Add("firmware", firmware.version()).Add("psid", firmware.psid());
  line.Add("device_id", firmware.device_id()).Add("uptime_seconds", firmware.uptime_seconds());
}

void PrintIdentityRow(Table& table, const v1::CrIdentity& result) {
  const v1::CrDevice& device = result.device();
  const v1::CrFirmware& firmware = result.firmware();
  if (result.has_error()) {
    return table.Row(NameOf(device), LidOf(device),
                     result.error().message() +
                         (result.has_firmware() ? "; firmware " + firmware.version() : ""));
  }
  const v1::CrChip& chip = result.chip();
  std::vector<std::string> cells = {NameOf(device), LidOf(device), NameOf(chip),
                                    absl::StrCat("0x", absl::Hex(chip.hardware_id())),
                                    absl::StrCat("0x", absl::Hex(chip.revision()))};
  if (result.has_firmware()) {
    cells.insert(cells.end(), {firmware.version(), firmware.psid()});
  } else {
    cells.push_back(result.firmware_error().message());
  }
  table.AddRow(cells);
}

absl::Status RunIdentify(Session& session, v1::CrCarrier carrier) {
  v1::IdentifyCrRequest request;
  request.set_carrier(carrier);
  absl::Status status = AddTargets(session.arguments(), request.mutable_targets());
  if (!status.ok()) return status;
  Table table(
      session.out(),
      {{"DEVICE"}, {"LID", Table::kRight}, {"CHIP"}, {"HW ID"}, {"REV"}, {"FIRMWARE"}, {"PSID"}});
  return StreamWithProgress<v1::IdentifyCrResponse>(
      session, request, [&](const v1::IdentifyCrResponse& response) {
        for (const v1::CrIdentity& result : response.results()) {
          if (result.has_error()) session.MarkFailed();
          session.json() ? PrintIdentityJson(session, result) : PrintIdentityRow(table, result);
        }
      });
}

void DefineIdentify(Command& command) {
  command.arguments = "TARGET...";
  command.description = "Names each target's chip, from its hardware id, and its firmware.";
  command.examples = {"ibfab cr id all:switches", "ibfab cr id host:dgx-01"};
  auto& carrier = command.Keep<v1::CrCarrier>();
  AddCarrierOption(command.options, carrier);
  command.run = [&carrier](Session& session) { return RunIdentify(session, carrier); };
}

void PrintSamples(Session& session, const v1::CrSamples& samples, absl::string_view type,
                  const CrRanges& ranges) {
  const absl::Time time = absl::FromUnixMicros(samples.time_us());
  for (const v1::CrReadResult& result : samples.results()) {
    if (session.json()) {
      JsonLine line = session.out().Json();
      line.Add("type", type)
          .Add("time", absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", time, absl::UTCTimeZone()));
      AddItem(session, line, result);
      AddValues(line, result, ranges);
      continue;
    }
    if (result.has_error()) session.MarkFailed();
    const std::string values = result.has_error() ? Printable(result.error().message())
                                                  : absl::StrJoin(ValueCells(result), " ");
    session.out().Print(absl::StrCat(absl::FormatTime("%H:%M:%E3S", time, absl::LocalTimeZone()),
                                     "  ", ListDevices({result.device()}), "  ", values, "\n"));
  }
}

absl::Status RunCrWatch(Session& session, const ReadOptions& options) {
  if (options.interval < 10ms || options.interval > 24h) {
    return absl::InvalidArgumentError("--interval must be from 10ms to 24h");
  }
  v1::WatchCrRequest request;
  request.set_interval_ms(options.interval / 1ms);
  if (absl::Status status = FillRequest(session, options, request); !status.ok()) return status;
  return RunWatch<v1::WatchCrResponse>(session, request, [&](const v1::WatchCrResponse& response) {
    PrintSamples(session, response.snapshot(), "snapshot", request.ranges());
    PrintSamples(session, response.changes(), "change", request.ranges());
    if (session.json() && (response.has_synced() || response.has_gap())) {
      session.out().Json().Add("type", response.has_gap() ? "gap" : "synced");
    } else if (response.has_gap()) {
      session.out().Print("Changes may have been missed. The values now:\n");
    }
  });
}

void DefineWatch(Command& command) {
  command.description =
      "Samples CR-space on every target at an interval. It prints each target's values\n"
      "once, and again whenever they change, until --timeout or for ever. ADDRESS is as\n"
      "for cr read. Semaphores are never sampled.";
  command.examples = {"ibfab watch cr 0x100000 --count 2 --interval 200ms all:switches"};
  ReadOptions& options = AddReadOptions(command);
  command.options.Value("interval", "TIME", &options.interval, "Between samples; 1s by default");
  command.run = [&options](Session& session) { return RunCrWatch(session, options); };
}

}  // namespace

void AddCrReadCommands(Commands& commands) {
  commands.push_back({"cr read", "Read CR-space registers on many devices", DefineRead});
  commands.push_back({"cr id", "Name the chip and firmware of devices", DefineIdentify});
  commands.push_back({"watch cr", "Follow changes of CR-space registers", DefineWatch});
}

}  // namespace ibfab::cli
