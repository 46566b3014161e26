#include "client/cli/raw_command.h"

#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/cli/record_text.h"
#include "client/cli/session.h"
#include "common/options/secrets.h"
#include "common/text.h"
#include "ibfab/v1/mad.pb.h"
#include "ibfab/v1/sa.pb.h"

namespace ibfab::cli {
namespace {

// The options that both commands have.
struct Payload {
  uint32_t modifier = 0;
  std::string data;
  std::optional<uint64_t> key;
};

Payload& AddPayloadOptions(Command& command, const std::string& key_option,
                           const std::string& key_help) {
  Payload& payload = command.Keep<Payload>();
  command.options.Value("modifier", "NUMBER", &payload.modifier, "The attribute modifier");
  command.options.Custom("data", "HEX",
                         "The first bytes of the attribute, or @FILE that holds the digits",
                         [&payload](absl::string_view text) {
                           if (!absl::ConsumePrefix(&text, "@"))
                             return ParseHexBytes(text, &payload.data);
                           const auto file = ReadTextInput(std::string(text));
                           if (!file.ok()) return file.status();
                           std::string digits;
                           for (const Line& line : ContentLines(*file))
                             absl::StrAppend(&digits, line.text);
                           return ParseHexBytes(digits, &payload.data);
                         });
  command.options.Custom(key_option, "FILE", key_help, [&payload](absl::string_view path) {
    return Store(ReadKeyFile(std::string(path)), &payload.key);
  });
  return payload;
}

// Lines of 32 bytes in groups of four, each after its offset.
std::string Dump(absl::string_view bytes) {
  constexpr size_t kLine = 32;
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += kLine) {
    const std::string digits = absl::BytesToHexString(bytes.substr(at, kLine));
    absl::StrAppend(&text, absl::Dec(at, absl::kSpacePad6), ": ",
                    absl::StrJoin(absl::StrSplit(digits, absl::ByLength(8)), " "), "\n");
  }
  return text;
}

absl::Status RunRawSa(Session& session, const Payload& payload, uint64_t mask) {
  const std::vector<std::string>& words = session.arguments();
  v1::RawSaRequest request;
  v1::RawSaRequest::Method method{};
  const std::string name = absl::AsciiStrToUpper(absl::StrReplaceAll(words[0], {{"-", "_"}}));
  if (!v1::RawSaRequest::Method_Parse("METHOD_" + name, &method)) {
    return absl::InvalidArgumentError(
        absl::StrCat(Quoted(words[0]),
                     " is not one of get, get-table, get-trace-table, get-multi, set, delete"));
  }
  uint16_t attribute = 0;
  if (absl::Status parsed = ParseValue(words[1], &attribute); !parsed.ok()) return parsed;
  request.set_method(method);
  request.set_attribute(attribute);
  request.set_modifier(payload.modifier);
  request.set_component_mask(mask);
  request.set_data(payload.data);
  if (payload.key) request.set_sm_key(*payload.key);

  size_t count = 0;
  absl::Status status = session.Stream<v1::RawSaResponse>(request, [&](const auto& response) {
    for (const std::string& record : response.records()) {
      ++count;
      if (session.json()) {
        session.out().Json().Add("data", absl::BytesToHexString(record));
      } else {
        session.out().Print(absl::StrCat("Record ", count, "\n", Dump(record)));
      }
    }
  });
  if (status.ok() && count == 0 && !session.json()) Warn("no records");
  return status;
}

void DefineRawSa(Command& command) {
  command.arguments = "METHOD ATTRIBUTE";
  command.description =
      "Sends any query to the SA and shows the records undecoded. For admins. METHOD is\n"
      "get, get-table, get-trace-table, get-multi, set or delete. The last two change\n"
      "the SA's state, and go in the audit log.";
  command.examples = {"ibfab sa raw get-table 0x11 --mask 0x1 --data 0011"};
  uint64_t& mask = command.Keep<uint64_t>();
  command.options.Value("mask", "NUMBER", &mask, "The component mask");
  const Payload& payload =
      AddPayloadOptions(command, "sm-key-file", "Use this SM_Key and not the daemon's");
  command.run = [&payload, &mask](Session& session) { return RunRawSa(session, payload, mask); };
}

struct ClassOptions {
  std::optional<uint8_t> version;
  uint32_t oui = 0;
};

absl::Status RunMadGet(Session& session, const Payload& payload, const ClassOptions& options) {
  const absl::Span<const std::string> words = session.arguments();
  v1::GetMadsRequest request;
  uint8_t mgmt_class = 0;
  uint16_t attribute = 0;
  absl::Status status = ParseValue(words[0], &mgmt_class);
  status.Update(ParseValue(words[1], &attribute));
  status.Update(AddTargets(words.subspan(2), request.mutable_targets()));
  if (!status.ok()) return status;
  request.set_mgmt_class(mgmt_class);
  if (options.version) request.set_class_version(*options.version);
  request.set_attribute(attribute);
  request.set_modifier(payload.modifier);
  request.set_oui(options.oui);
  request.set_key(payload.key.value_or(0));
  request.set_data(payload.data);

  v1::GetMadsResponse response;
  if (status = session.Call(request, &response); !status.ok()) return status;
  for (const v1::GetMadsResponse::Result& result : response.results()) {
    if (session.json()) {
      JsonLine line = session.out().Json();
      session.AddOutcome(line, result.target(), result.has_error() ? &result.error() : nullptr);
      if (result.lid() != 0) line.Add("lid", result.lid());
      if (!result.has_error()) line.Add("data", absl::BytesToHexString(result.data()));
    } else if (result.has_error()) {
      session.MarkFailed();
      session.out().Print(Printable(absl::StrCat(result.target(), ": ", result.error().message())) +
                          "\n");
    } else {
      session.out().Print(absl::StrCat(Printable(result.target()), " (LID ", result.lid(), ")\n",
                                       Dump(result.data())));
    }
  }
  return absl::OkStatus();
}

void DefineMadGet(Command& command) {
  command.arguments = "CLASS ATTRIBUTE TARGET...";
  command.description =
      "Sends one Get of any management class to each target, and shows the attribute\n"
      "that comes back. For admins. Attributes that reach CR-space or device registers,\n"
      "or that reset a device, are refused.";
  command.examples = {"ibfab mad get 0x01 0x15 --modifier 1 all:switches",
                      "ibfab mad get 0x04 0x12 --data 0001 host:dgx-01"};
  ClassOptions& options = command.Keep<ClassOptions>();
  command.options.Value("class-version", "NUMBER", &options.version,
                        "If not the class's usual one");
  command.options.Value("oui", "NUMBER", &options.oui, "The vendor, for classes 0x30 to 0x4f");
  const Payload& payload =
      AddPayloadOptions(command, "key-file", "A private file with the M_Key or the class's key");
  command.run = [&payload, &options](Session& session) {
    return RunMadGet(session, payload, options);
  };
}

}  // namespace

void AddRawCommands(Commands& commands) {
  commands.push_back({"sa raw", "Send any query to the SA", DefineRawSa});
  commands.push_back({"mad get", "Send a Get of any class to ports", DefineMadGet});
}

}  // namespace ibfab::cli
