#include "daemon/records/filter.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "ibfab/v1/records.pb.h"

namespace ibfab {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using v1::Wire;

constexpr int kMaxListValues = 64;
constexpr uint64_t kLinkLocalPrefix = 0xfe80000000000000;
constexpr uint64_t kPartitionBits = 0x7fff;
constexpr uint32_t kSelectedCodes = 64;

template <typename... Parts>
absl::Status Invalid(const Component& component, const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(component.field->name(), ": ", parts...));
}

// People round times when they write them.
bool Near(double a, double b) { return std::abs(a - b) <= 0.01 * std::abs(a); }

// In records.proto the code that a selector applies to is followed by its restatement in a unit.
Wire::Unit UnitOf(const Component& code) { return (&code + 1)->wire->unit(); }

absl::StatusOr<uint64_t> CodeFor(const Component& restated, double amount) {
  std::set<double> known;
  for (uint32_t code = 0; code < kSelectedCodes; ++code) {
    const double value = InUnit(restated.wire->unit(), code);
    if (value == 0) continue;
    if (Near(value, amount)) return code;
    known.insert(value);
  }
  if (restated.wire->unit() == Wire::UNIT_SECONDS) {
    return Invalid(restated, amount, " is not 4.096e-6 times a power of two");
  }
  return Invalid(restated, amount, " is not one of ", absl::StrJoin(known, ", "));
}

bool Satisfies(v1::Selector selector, Wire::Unit unit, uint64_t code, uint64_t wanted) {
  if (selector == v1::SELECTOR_EXACTLY) return code == wanted;
  // Rate codes are not in order of speed. Where we cannot compare, the SA's word stands.
  const double has = InUnit(unit, code);
  const double limit = InUnit(unit, wanted);
  if (selector == v1::SELECTOR_BEST || has == 0 || limit == 0) return true;
  return selector == v1::SELECTOR_GREATER ? has > limit : has < limit;
}

}  // namespace

RecordFilter::RecordFilter(const RecordType& type, const NodeMap& nodes)
    : type_(&type),
      nodes_(&nodes),
      lmc_(std::ranges::any_of(nodes.ports(), [](const Port& port) { return port.lmc > 0; })),
      query_{.attribute = type.attribute(),
             .record = std::vector<uint8_t>(type.size()),
             .record_size = type.size()} {}

absl::StatusOr<RecordFilter> RecordFilter::Make(const Message& fields, const NodeMap& nodes) {
  const RecordType& type = RecordType::Of(*fields.GetDescriptor());
  RecordFilter filter(type, nodes);
  if (!fields.GetReflection()->GetUnknownFields(fields).empty()) {
    return absl::InvalidArgumentError("the filter has a field that this daemon does not know");
  }
  std::vector<const FieldDescriptor*> present;
  fields.GetReflection()->ListFields(fields, &present);
  for (const FieldDescriptor* field : present) {
    if (field->enum_type() == v1::Selector_descriptor()) continue;
    if (absl::Status added = filter.Add(fields, type[field]); !added.ok()) return added;
  }
  for (const Component& code : type.components()) {
    if (code.selector == nullptr) continue;
    if (absl::Status applied = filter.ApplySelector(fields, code); !applied.ok()) return applied;
  }
  return filter;
}

bool RecordFilter::Tells(const Component& component) const {
  return component.place.mask != 0 && !(lmc_ && component.wire->unmasked_under_lmc());
}

void RecordFilter::KeepOnly(absl::Span<const Lid> lids) {
  subjects_.assign(1 << 16, false);
  for (const Lid lid : lids) {
    const Port* port = nodes_->ByLid(lid);
    subjects_[Raw(port != nullptr ? port->lid : lid)] = true;
  }
}

absl::Status RecordFilter::Add(const Message& fields, const Component& component) {
  const google::protobuf::Reflection& reflection = *fields.GetReflection();
  const FieldDescriptor* field = component.field;
  const bool list = field->is_repeated();
  const int count = list ? reflection.FieldSize(fields, field) : 1;
  if (count > kMaxListValues) return Invalid(component, "more than ", kMaxListValues, " values");
  for (int i = 0; i < count; ++i) {
    Condition condition{.component = &component};
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_UINT32:
        condition.value = uint64_t{list ? reflection.GetRepeatedUInt32(fields, field, i)
                                        : reflection.GetUInt32(fields, field)};
        break;
      case FieldDescriptor::CPPTYPE_UINT64:
        condition.value = list ? reflection.GetRepeatedUInt64(fields, field, i)
                               : reflection.GetUInt64(fields, field);
        break;
      case FieldDescriptor::CPPTYPE_BOOL:
        condition.value = uint64_t{reflection.GetBool(fields, field)};
        break;
      case FieldDescriptor::CPPTYPE_ENUM:
        condition.value = static_cast<uint64_t>(reflection.GetEnumValue(fields, field));
        break;
      case FieldDescriptor::CPPTYPE_DOUBLE:
        condition.value = reflection.GetDouble(fields, field);
        break;
      case FieldDescriptor::CPPTYPE_STRING:
        condition.value = list ? reflection.GetRepeatedString(fields, field, i)
                               : reflection.GetString(fields, field);
        break;
      default: {
        const auto& gid = static_cast<const v1::Gid&>(reflection.GetMessage(fields, field));
        condition.value = Gid{gid.prefix(), Guid{gid.guid()}};
      }
    }
    if (absl::Status required = Require(std::move(condition)); !required.ok()) return required;
  }
  return absl::OkStatus();
}

absl::Status RecordFilter::Require(Condition condition) {
  const Component& component = *condition.component;
  const Component& stored = component.stored();
  const Field place = component.place;
  const auto* number = std::get_if<uint64_t>(&condition.value);
  const auto* text = std::get_if<std::string>(&condition.value);

  if (stored.selector != nullptr && &stored != &component) {
    if ((query_.mask & stored.place.mask) != 0) {
      return Invalid(component, "says the same as ", stored.field->name(), "; give one of them");
    }
    const auto code =
        CodeFor(component, number != nullptr ? *number : std::get<double>(condition.value));
    return code.ok() ? Require({.component = &stored, .value = *code}) : code.status();
  }

  if (!component.of.empty()) {
    const auto& names = component.flag_names;
    if (!names.empty() && std::ranges::find(names, *text) == names.end()) {
      return Invalid(component, Quoted(*text), " is not one of ", absl::StrJoin(names, ", "));
    }
  } else if (number != nullptr) {
    const uint64_t first = component.wire->first();
    if (*number < first || *number - first > place.ones()) {
      return Invalid(component, "the value does not fit the field's ", place.bits, " bits");
    }
    if (Tells(component)) query_.Where(place, *number - first);
  } else if (text != nullptr) {
    const size_t room = place.bits / 8;
    const bool is_text = component.wire->unit() == Wire::UNIT_TEXT;
    if (is_text ? text->size() > room : text->size() != room) {
      return Invalid(component, "takes ", is_text ? "at most " : "exactly ", room, " bytes");
    }
    if (Tells(component)) {
      std::ranges::copy(*text, query_.record.begin() + place.offset / 8);
      query_.mask |= place.mask;
    }
  } else if (Tells(component)) {
    query_.Where(place, std::get<Gid>(condition.value));
  }
  if (component.wire->match() != Wire::MATCH_INPUT) conditions_.push_back(std::move(condition));
  return absl::OkStatus();
}

// OpenSM heeds neither a value without a selector nor a selector without a valid value.
absl::Status RecordFilter::ApplySelector(const Message& fields, const Component& code) {
  const Component& chooser = *code.selector;
  const int given = fields.GetReflection()->GetEnumValue(fields, chooser.field);
  if (!v1::Selector_IsValid(given)) return Invalid(chooser, given, " is no selector");
  const int selector = given == v1::SELECTOR_UNSPECIFIED ? v1::SELECTOR_EXACTLY : given;

  const auto condition = std::ranges::find(conditions_, &code, &Condition::component);
  if (condition != conditions_.end()) {
    condition->selector = selector;
  } else if (given == v1::SELECTOR_UNSPECIFIED) {
    return absl::OkStatus();
  } else if (given == v1::SELECTOR_BEST) {
    constexpr uint64_t kValidInEveryUnit = 2;
    query_.Where(code.place, kValidInEveryUnit);
  } else {
    return Invalid(chooser, "needs a value to compare with");
  }
  query_.Where(chooser.place, selector - chooser.wire->first());
  return absl::OkStatus();
}

bool RecordFilter::Matches(Bytes record) const {
  if (!subjects_.empty() && !subjects_[type_->subject()->place.Get(record)]) return false;
  return std::ranges::all_of(conditions_, [&](const Condition& condition) {
    bool holds = false;
    ReadComponent(*condition.component, record, *nodes_,
                  [&](const RecordValue& value) { holds = holds || Holds(condition, value); });
    return holds;
  });
}

bool RecordFilter::Holds(const Condition& condition, const RecordValue& value) const {
  if (const auto* number = std::get_if<uint64_t>(&value)) return HoldsForNumber(condition, *number);
  if (const auto* amount = std::get_if<double>(&value)) {
    return Near(*amount, std::get<double>(condition.value));
  }
  if (const auto* gid = std::get_if<Gid>(&value)) {
    // Every port also answers to the link-local prefix.
    const Gid& wanted = std::get<Gid>(condition.value);
    return gid->guid == wanted.guid &&
           (gid->prefix == wanted.prefix || wanted.prefix == kLinkLocalPrefix);
  }
  const absl::string_view text = std::get<absl::string_view>(value);
  const std::string& wanted = std::get<std::string>(condition.value);
  switch (condition.component->wire->unit()) {
    case Wire::UNIT_UNSPECIFIED:
      return text == wanted;
    case Wire::UNIT_TEXT:
      return text == wanted || text.substr(0, text.find('\0')) == wanted;
    default:
      return absl::EqualsIgnoreCase(text, wanted);
  }
}

bool RecordFilter::HoldsForNumber(const Condition& condition, uint64_t number) const {
  const Component& component = *condition.component;
  const uint64_t wanted = std::get<uint64_t>(condition.value);
  if (component.selector != nullptr) {
    return Satisfies(v1::Selector(condition.selector), UnitOf(component), number, wanted);
  }
  switch (component.wire->match()) {
    case Wire::MATCH_PORT: {
      const Port* port = nodes_->ByLid(Lid(wanted));
      return number == wanted || (port != nullptr && number == Raw(port->lid));
    }
    case Wire::MATCH_ALL_BITS:
      return (number & wanted) == wanted;
    case Wire::MATCH_PARTITION:
      return (number & kPartitionBits) == (wanted & kPartitionBits);
    default:
      return number == wanted;
  }
}

}  // namespace ibfab
