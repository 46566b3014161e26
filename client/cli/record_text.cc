#include "client/cli/record_text.h"

#include <algorithm>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "client/convert.h"
#include "common/options/values.h"
#include "common/text.h"
#include "ibfab/v1/records.pb.h"

namespace ibfab::cli {
namespace {

using google::protobuf::FieldDescriptor;
using v1::Wire;

const Wire& WireOf(const FieldDescriptor& field) { return field.options().GetExtension(v1::wire); }

absl::Status NotA(absl::string_view text, absl::string_view what) {
  return absl::InvalidArgumentError(absl::StrCat(Quoted(text), " is not ", what));
}

}  // namespace

std::vector<RecordField> RecordField::AllOf(const google::protobuf::Descriptor& record) {
  std::vector<RecordField> fields;
  fields.reserve(record.field_count());
  for (int i = 0; i < record.field_count(); ++i) fields.emplace_back(*record.field(i));
  return fields;
}

RecordField::RecordField(const FieldDescriptor& field)
    : field_(&field),
      wire_(&WireOf(field)),
      reflection_(google::protobuf::MessageFactory::generated_factory()
                      ->GetPrototype(field.containing_type())
                      ->GetReflection()) {
  const google::protobuf::Descriptor& record = *field.containing_type();
  const Wire& stored = wire_->of().empty() ? *wire_ : WireOf(*record.FindFieldByName(wire_->of(0)));
  selector_ = record.FindFieldByName(stored.selector());
  if (const google::protobuf::EnumDescriptor* type = field.enum_type()) {
    const size_t prefix = absl::StripSuffix(type->value(0)->name(), "UNSPECIFIED").size();
    words_.emplace_back();
    for (int i = 1; i < type->value_count(); ++i) {
      words_.push_back(absl::AsciiStrToLower(type->value(i)->name().substr(prefix)));
    }
  }
}

bool RecordField::numeric() const {
  return !field_->is_repeated() && (field_->cpp_type() == FieldDescriptor::CPPTYPE_UINT32 ||
                                    field_->cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE);
}

absl::Status RecordField::Parse(absl::string_view text, Message& filter) const {
  if (!field_->is_repeated() && reflection_->HasField(filter, field_)) {
    return absl::InvalidArgumentError("a record has only one value here");
  }
  if (selector_ != nullptr) {
    const auto select = [&](v1::Selector how) {
      reflection_->SetEnumValue(&filter, selector_, how);
    };
    if (absl::EqualsIgnoreCase(text, "best")) return select(v1::SELECTOR_BEST), absl::OkStatus();
    if (absl::ConsumePrefix(&text, ">")) {
      select(v1::SELECTOR_GREATER);
    } else if (absl::ConsumePrefix(&text, "<")) {
      select(v1::SELECTOR_LESS);
    }
  }
  switch (field_->cpp_type()) {
    case FieldDescriptor::CPPTYPE_ENUM:
      return ParseEnum(text, filter);
    case FieldDescriptor::CPPTYPE_BOOL: {
      bool value = false;
      if (!absl::SimpleAtob(text, &value)) return NotA(text, "yes or no");
      reflection_->SetBool(&filter, field_, value);
      return absl::OkStatus();
    }
    case FieldDescriptor::CPPTYPE_MESSAGE: {
      const std::optional<Gid> gid = ParseGid(text);
      if (!gid) return NotA(text, "a GID, such as fe80::2:c903:1:2");
      auto& out = *static_cast<v1::Gid*>(reflection_->MutableMessage(&filter, field_));
      out.set_prefix(gid->prefix);
      out.set_guid(Raw(gid->guid));
      return absl::OkStatus();
    }
    case FieldDescriptor::CPPTYPE_STRING: {
      const bool bytes = field_->type() == FieldDescriptor::TYPE_BYTES;
      std::string value = bytes ? std::string(text) : Printable(text);
      field_->is_repeated() ? reflection_->AddString(&filter, field_, std::move(value))
                            : reflection_->SetString(&filter, field_, std::move(value));
      return absl::OkStatus();
    }
    default:
      return ParseNumber(text, filter);
  }
}

absl::Status RecordField::ParseNumber(absl::string_view text, Message& filter) const {
  if (field_->cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE) {
    double value = 0;
    absl::Status parsed = ParseValue(text, &value);
    if (parsed.ok()) reflection_->SetDouble(&filter, field_, value);
    return parsed;
  }
  const int bits = wire_->bits() > 0 ? wire_->bits() : 32;
  const auto value = ParseInRange(text, 0, std::numeric_limits<uint64_t>::max() >> (64 - bits));
  if (!value.ok()) return value.status();
  if (field_->cpp_type() == FieldDescriptor::CPPTYPE_UINT64) {
    field_->is_repeated() ? reflection_->AddUInt64(&filter, field_, *value)
                          : reflection_->SetUInt64(&filter, field_, *value);
  } else {
    field_->is_repeated() ? reflection_->AddUInt32(&filter, field_, *value)
                          : reflection_->SetUInt32(&filter, field_, *value);
  }
  return absl::OkStatus();
}

absl::Status RecordField::ParseEnum(absl::string_view text, Message& filter) const {
  const auto word = std::find(words_.begin() + 1, words_.end(), absl::AsciiStrToLower(text));
  const std::optional<uint64_t> code = ibfab::ParseNumber(text);
  if (word == words_.end() && (!code || *code >> wire_->bits() != 0)) return NotA(text, Help());
  reflection_->SetEnumValue(&filter, field_,
                            word != words_.end() ? word - words_.begin() : *code + wire_->first());
  return absl::OkStatus();
}

std::string RecordField::Help() const {
  if (!words_.empty())
    return "one of " +
           absl::StrJoin(words_.begin() + 1, words_.end(), ", ", absl::AlphaNumFormatter());
  if (selector_ != nullptr) return "a number, with < or > before it for a limit, or best";
  if (field_->is_repeated()) return "a value that the list must contain; may be repeated";
  if (wire_->match() == Wire::MATCH_ALL_BITS) return "bits that must all be set";
  if (wire_->match() == Wire::MATCH_INPUT) return "a number to pass to the SA";
  switch (field_->cpp_type()) {
    case FieldDescriptor::CPPTYPE_BOOL:
      return "yes or no";
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return "a GID";
    case FieldDescriptor::CPPTYPE_STRING:
      return "the whole text";
    default:
      return "a number";
  }
}

template <typename Visit>
void RecordField::Each(const Message& record, Visit visit) const {
  const google::protobuf::Reflection& from = *reflection_;
  const bool list = field_->is_repeated();
  const int count = list ? from.FieldSize(record, field_) : from.HasField(record, field_) ? 1 : 0;
  for (int i = 0; i < count; ++i) {
    switch (field_->cpp_type()) {
      case FieldDescriptor::CPPTYPE_UINT32:
        visit(list ? from.GetRepeatedUInt32(record, field_, i) : from.GetUInt32(record, field_));
        break;
      case FieldDescriptor::CPPTYPE_UINT64:
        visit(Guid{list ? from.GetRepeatedUInt64(record, field_, i)
                        : from.GetUInt64(record, field_)});
        break;
      case FieldDescriptor::CPPTYPE_BOOL:
        visit(from.GetBool(record, field_));
        break;
      case FieldDescriptor::CPPTYPE_DOUBLE:
        visit(from.GetDouble(record, field_));
        break;
      case FieldDescriptor::CPPTYPE_ENUM:
        if (const size_t value = from.GetEnumValue(record, field_); value - 1 < words_.size() - 1) {
          visit(absl::string_view(words_[value]));
        } else {
          visit(static_cast<uint32_t>(value - wire_->first()));
        }
        break;
      case FieldDescriptor::CPPTYPE_STRING: {
        std::string scratch;
        const std::string& text = list
                                      ? from.GetRepeatedStringReference(record, field_, i, &scratch)
                                      : from.GetStringReference(record, field_, &scratch);
        const bool opaque = wire_->unit() == Wire::UNIT_UNSPECIFIED;
        if (opaque) scratch = "0x" + absl::BytesToHexString(text);
        visit(absl::string_view(opaque ? scratch : text));
        break;
      }
      default:
        visit(FromProto(static_cast<const v1::Gid&>(from.GetMessage(record, field_))));
    }
  }
}

void RecordField::AddJson(const Message& record, JsonLine& line) const {
  if (field_->is_repeated()) {
    line.BeginArray(name());
    Each(record, [&](const auto& value) { line.Element(value); });
    line.EndArray();
    return;
  }
  Each(record, [&](const auto& value) { line.Add(name(), value); });
  if (wire_->unit() != Wire::UNIT_TEXT) return;
  // Escapes cannot be told from the same characters in the text, so the bytes come too.
  const std::string bytes = reflection_->GetString(record, field_);
  if (Printable(bytes) != bytes) line.Add(name() + "_hex", absl::BytesToHexString(bytes));
}

void RecordField::Format(const Message& record, std::string& out) const {
  out.clear();
  bool any = false;
  Each(record, [&]<typename T>(const T& value) {
    if (std::exchange(any, true)) out += ' ';
    if constexpr (std::is_same_v<T, bool>) {
      out += value ? "yes" : "no";
    } else if constexpr (std::is_same_v<T, Gid> || std::is_same_v<T, Guid>) {
      out += ToString(value);
    } else if constexpr (std::is_same_v<T, uint32_t>) {
      const auto digits = absl::PadSpec(absl::kNoPad + (wire_->bits() + 3) / 4 - 1);
      wire_->hex() ? absl::StrAppend(&out, "0x", absl::Hex(value, digits))
                   : absl::StrAppend(&out, value);
    } else {
      absl::StrAppend(&out, value);
    }
  });
  if (!any) out = "-";
}

absl::Status ParseHexBytes(absl::string_view text, std::string* out) {
  const std::string digits =
      absl::StrReplaceAll(absl::StripPrefix(text, "0x"), {{" ", ""}, {":", ""}, {"\n", ""}});
  if (digits.size() % 2 != 0 || !std::all_of(digits.begin(), digits.end(), absl::ascii_isxdigit)) {
    return absl::InvalidArgumentError("the data must be pairs of hexadecimal digits");
  }
  *out = absl::HexStringToBytes(digits);
  return absl::OkStatus();
}

}  // namespace ibfab::cli
