#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/cli/cr_command.h"
#include "client/cli/cr_confirm.h"
#include "client/cli/cr_output.h"
#include "common/text.h"

namespace ibfab::cli {
namespace {

struct WriteOptions {
  bool yes = false;
  bool dry_run = false;
  bool verify = false;
  bool repeatable = false;
  std::optional<std::string> mask;
  std::optional<std::string> expect;
  std::vector<uint64_t> expect_guids;
  std::optional<std::string> chip;
  std::string reason;
  v1::CrCarrier carrier{};
};

absl::Status AddBlocks(const std::string& address_word, const std::string& value_word,
                       v1::WriteCrRequest& request) {
  const auto addresses = ParseDwords(address_word, "address");
  if (!addresses.ok()) return addresses.status();
  const auto values = ParseDwords(value_word, "value");
  if (!values.ok()) return values.status();
  if (addresses->size() > 1 && addresses->size() != values->size()) {
    return absl::InvalidArgumentError(
        absl::StrCat(addresses->size(), " addresses need as many values, not ", values->size()));
  }
  for (size_t i = 0; i < values->size(); ++i) {
    if (i < addresses->size()) request.add_blocks()->set_address((*addresses)[i]);
    request.mutable_blocks()->rbegin()->add_values((*values)[i]);
  }
  return absl::OkStatus();
}

absl::Status ApplyOptions(const WriteOptions& options, v1::WriteCrRequest& request) {
  request.set_dry_run(options.dry_run);
  request.set_verify(options.verify);
  request.set_repeatable(options.repeatable);
  request.set_reason(Printable(options.reason));
  request.set_carrier(options.carrier);
  request.mutable_expected_guids()->Add(options.expect_guids.begin(), options.expect_guids.end());
  // An unset variable in a script must not turn a safeguard off.
  if (options.chip == "") return absl::InvalidArgumentError("--chip is empty");
  request.set_chip(Printable(options.chip.value_or("")));
  if (options.mask) {
    const auto mask = ParseDwords(*options.mask, "--mask");
    if (!mask.ok()) return mask.status();
    if (mask->size() != 1) return absl::InvalidArgumentError("--mask takes one number");
    request.set_mask(mask->front());
  }
  if (options.expect) {
    const auto values = ParseDwords(*options.expect, "--expect");
    if (!values.ok()) return values.status();
    request.mutable_expected_values()->Add(values->begin(), values->end());
  }
  return absl::OkStatus();
}

std::string OutcomeOf(const v1::CrWriteResult& result) {
  return absl::AsciiStrToLower(
      absl::StripPrefix(v1::CrOutcome_Name(result.outcome()), "CR_OUTCOME_"));
}

void PrintJson(Session& session, const v1::WriteCrRequest& request,
               const v1::CrWriteResult& result) {
  JsonLine line = session.out().Json();
  AddItem(session, line, result);
  line.Add("outcome", OutcomeOf(result)).BeginArray("values");
  uint32_t left = result.dwords_written();
  for (const v1::CrBlock& block : request.blocks()) {
    for (int i = 0; i < block.values_size() && left > 0; ++i, --left) line.Element(block.values(i));
  }
  line.EndArray();
  if (!result.old_values().empty()) line.AddArray("old_values", result.old_values());
  if (result.has_chip()) AddChip(line, result.chip());
  if (result.same_as_lid() != 0) line.Add("same_as_lid", result.same_as_lid());
}

std::string DetailOf(const v1::CrWriteResult& result) {
  if (result.same_as_lid() != 0)
    return absl::StrCat("the same device as LID ", result.same_as_lid());
  if (result.has_error()) {
    if (result.outcome() != v1::CR_OUTCOME_PARTIAL && result.dwords_written() == 0)
      return result.error().message();
    return absl::StrCat("after ", result.dwords_written(), " dwords: ", result.error().message());
  }
  return result.old_values_size() == 1 ? "held " + Hex32(result.old_values(0)) : "";
}

absl::Status RunWrite(Session& session, const WriteOptions& options) {
  const absl::Span<const std::string> arguments = session.arguments();
  v1::WriteCrRequest request;
  absl::Status status = AddBlocks(arguments[0], arguments[1], request);
  if (status.ok()) status = ApplyOptions(options, request);
  if (status.ok()) status = AddTargets(arguments.subspan(2), request.mutable_targets());
  if (!status.ok()) return status;

  Table table(session.out(), {{"DEVICE"}, {"LID", Table::kRight}, {"CHIP"}, {"OUTCOME"}, {""}});
  status = ConfirmAndWrite(session, request, options.yes, [&](const v1::CrWriteResult& result) {
    if (session.json()) return PrintJson(session, request, result);
    if (result.has_error()) session.MarkFailed();
    table.Row(NameOf(result.device()), LidOf(result.device()),
              result.has_chip() ? NameOf(result.chip()) : "-", OutcomeOf(result), DetailOf(result));
  });
  if (status.ok() && options.dry_run) Warn("a dry run: nothing was written");
  return status;
}

void DefineWrite(Command& command) {
  command.arguments = "ADDRESS[,ADDRESS...] VALUE[,VALUE...] TARGET...";
  command.description =
      "Writes dwords from ADDRESS on, or one to each of several addresses, on every\n"
      "target. A wrong write can take a switch down, so the daemon must run with\n"
      "--allow-cr-writes, and this command shows what it will do and asks first.\n"
      "\n"
      "The first target is written alone, and must still answer before the others are.\n"
      "A write is sent once: without a reply its outcome is \"unknown\". Each write is\n"
      "in the audit log before it leaves.";
  command.examples = {
      "ibfab cr write 0x100000 0x1 17 --reason 'case 4711'",
      "ibfab cr write 0x100000 0x20 --mask 0x30 --verify --chip quantum-2 all:switches",
      "ibfab cr write 0x100000 1,2,3 --dry-run @targets.txt"};
  auto& options = command.Keep<WriteOptions>();
  Options& o = command.options;
  o.Flag("yes", &options.yes, "Do not ask. Needed without a terminal");
  o.Flag("dry-run", &options.dry_run, "Make every check and send no write");
  o.Value("chip", "CHIP", &options.chip, "Write only this kind of chip: a name or a hardware id");
  o.Value("mask", "BITS", &options.mask, "Change only these bits of each dword");
  o.Value("expect", "VALUES", &options.expect, "Write only devices that hold these values now");
  o.Value("expect-guid", "GUID", &options.expect_guids,
          "Write only a device with this port or node GUID; may be repeated");
  o.Flag("verify", &options.verify, "Read the dwords back and compare them");
  o.Flag("repeatable", &options.repeatable,
         "Writing twice does no harm, so resend a write that gets no reply");
  o.Value("reason", "TEXT", &options.reason, "Why, for the audit log");
  AddCarrierOption(o, options.carrier);
  command.run = [&options](Session& session) { return RunWrite(session, options); };
}

}  // namespace

void AddCrWriteCommand(Commands& commands) {
  commands.push_back({"cr write", "Write CR-space registers on many devices", DefineWrite});
}

}  // namespace ibfab::cli
