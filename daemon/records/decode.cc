#include "daemon/records/decode.h"

#include <array>
#include <bit>
#include <string>

#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "common/units.h"
#include "daemon/mad/mad.h"
#include "ibfab/v1/common.pb.h"

namespace ibfab {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;
using v1::Wire;
using Visit = absl::FunctionRef<void(const RecordValue&)>;

absl::string_view TextAt(Field place, Bytes record) {
  return {reinterpret_cast<const char*>(&record[place.offset / 8]), place.bits / 8U};
}

uint64_t LanesOf(uint64_t width) {
  constexpr std::array<uint64_t, 5> kLanes = {1, 4, 8, 12, 2};
  return std::has_single_bit(width) && width < 32 ? kLanes[std::countr_zero(width)] : 0;
}

struct Speed {
  int field;  // Plain, extended or second extended.
  uint64_t code;
  absl::string_view name;
  double lane_gbps;  // Nominal, as in rate codes.
};

// The newest kind of speed field that is not zero counts.
const Speed* SpeedOf(const Component& component, Bytes record) {
  static constexpr std::array<Speed, 8> kSpeeds = {{{0, 1, "SDR", 2.5},
                                                    {0, 2, "DDR", 5},
                                                    {0, 4, "QDR", 10},
                                                    {1, 1, "FDR", 14},
                                                    {1, 2, "EDR", 25},
                                                    {1, 4, "HDR", 50},
                                                    {1, 8, "NDR", 100},
                                                    {2, 1, "XDR", 200}}};
  int field = 2;
  while (field > 0 && component.of[field]->place.Get(record) == 0) --field;
  const uint64_t code = component.of[field]->place.Get(record);
  for (const Speed& speed : kSpeeds) {
    if (speed.field == field && speed.code == code) return &speed;
  }
  return nullptr;
}

// The directory may be behind, so it counts only for a name that an admin gave.
std::string NodeNameOf(const Component& component, Bytes record, const NodeMap& nodes) {
  const Port* port = nodes.ByPortGuid(Guid{component.of[0]->place.Get(record)});
  const absl::string_view text = TextAt(component.of[1]->place, record);
  const absl::string_view description = text.substr(0, text.find('\0'));
  if (port != nullptr &&
      (port->description == description || port->name != Printable(port->description))) {
    return port->name;
  }
  return Printable(description);
}

void ReadPlain(const Component& component, Bytes record, const Visit& visit) {
  const Wire& wire = *component.wire;
  Field place = component.place;
  if (wire.count() > 0) {
    for (uint32_t i = 0; i < wire.count(); ++i) {
      visit(place.Get(record));
      place.offset += wire.stride() > 0 ? wire.stride() : wire.bits();
    }
    return;
  }
  switch (component.field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return visit(GetGid(place, record));
    case FieldDescriptor::CPPTYPE_STRING:
      return visit(TextAt(place, record));
    case FieldDescriptor::CPPTYPE_BOOL:
      return visit(uint64_t{place.Get(record) != 0});
    default:
      return visit(place.Get(record) + wire.first());
  }
}

void Store(const Reflection& reflection, const FieldDescriptor* field, const RecordValue& value,
           Message* out) {
  const bool list = field->is_repeated();
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_UINT32:
      return list ? reflection.AddUInt32(out, field, std::get<uint64_t>(value))
                  : reflection.SetUInt32(out, field, std::get<uint64_t>(value));
    case FieldDescriptor::CPPTYPE_UINT64:
      return list ? reflection.AddUInt64(out, field, std::get<uint64_t>(value))
                  : reflection.SetUInt64(out, field, std::get<uint64_t>(value));
    case FieldDescriptor::CPPTYPE_BOOL:
      return reflection.SetBool(out, field, std::get<uint64_t>(value) != 0);
    case FieldDescriptor::CPPTYPE_ENUM:
      return reflection.SetEnumValue(out, field, std::get<uint64_t>(value));
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return reflection.SetDouble(out, field, std::get<double>(value));
    case FieldDescriptor::CPPTYPE_STRING:
      return list
                 ? reflection.AddString(out, field, std::string(std::get<absl::string_view>(value)))
                 : reflection.SetString(out, field,
                                        std::string(std::get<absl::string_view>(value)));
    default: {
      auto& gid = *static_cast<v1::Gid*>(reflection.MutableMessage(out, field));
      gid.set_prefix(std::get<Gid>(value).prefix);
      gid.set_guid(Raw(std::get<Gid>(value).guid));
    }
  }
}

}  // namespace

double InUnit(Wire::Unit unit, uint32_t code) {
  switch (unit) {
    case Wire::UNIT_MTU_BYTES:
      return MtuBytes(code);
    case Wire::UNIT_RATE_GBPS:
      return RateGbps(code);
    case Wire::UNIT_SECONDS:
      return TimeCodeSeconds(code);
    default:
      return 0;
  }
}

void ReadComponent(const Component& component, Bytes record, const NodeMap& nodes, Visit visit) {
  const Field place = component.stored().place;
  const auto visit_known = [&](auto number) {
    if (number != 0) visit(number);
  };
  switch (const Wire::Unit unit = component.wire->unit()) {
    case Wire::UNIT_TEXT: {
      const absl::string_view text = TextAt(place, record);
      return visit(text.substr(0, text.find_last_not_of('\0') + 1));
    }
    case Wire::UNIT_MTU_BYTES:
      return visit_known(uint64_t{MtuBytes(place.Get(record))});
    case Wire::UNIT_RATE_GBPS:
    case Wire::UNIT_SECONDS:
      return visit_known(InUnit(unit, place.Get(record)));
    case Wire::UNIT_FLAGS:
      for (uint64_t bits = place.Get(record); bits != 0; bits &= bits - 1) {
        const size_t bit = std::countr_zero(bits);
        const auto& names = component.flag_names;
        visit(absl::string_view(bit < names.size() ? names[bit] : absl::StrCat("bit", bit)));
      }
      return;
    case Wire::UNIT_PORT_NAME:
      if (const Port* port = place.bits == 16 ? nodes.ByLid(Lid(place.Get(record)))
                                              : nodes.ByPortGuid(GetGid(place, record).guid)) {
        visit(absl::string_view(port->name));
      }
      return;
    case Wire::UNIT_NODE_NAME:
      return visit(absl::string_view(NodeNameOf(component, record, nodes)));
    case Wire::UNIT_LANES:
      return visit_known(LanesOf(place.Get(record)));
    case Wire::UNIT_LINK_SPEED:
      if (const Speed* speed = SpeedOf(component, record)) visit(speed->name);
      return;
    case Wire::UNIT_LINK_GBPS:
      if (const Speed* speed = SpeedOf(component, record)) {
        visit_known(speed->lane_gbps * LanesOf(component.of[3]->place.Get(record)));
      }
      return;
    case Wire::UNIT_HOST_ORDER_BLOCK: {
      // Block 256 would take a table of over 8,192 entries, where ports have 128 or so.
      const uint64_t block = place.Get(record);
      return visit(block % 256 == 0 ? block / 256 : block);
    }
    default:
      return ReadPlain(component, record, visit);
  }
}

void DecodeRecord(const RecordType& type, Bytes record, const NodeMap& nodes, bool with_secrets,
                  Message& out) {
  const Reflection& reflection = *out.GetReflection();
  for (const Component& component : type.components()) {
    if (component.secret && !with_secrets) continue;
    ReadComponent(component, record, nodes, [&](const RecordValue& value) {
      Store(reflection, component.field, value, &out);
    });
  }
}

}  // namespace ibfab
