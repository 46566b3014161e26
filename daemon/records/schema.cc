#include "daemon/records/schema.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "ibfab/v1/records.pb.h"

namespace ibfab {
namespace {

using google::protobuf::Descriptor;

const std::map<const Descriptor*, RecordType>& AllTypes() {
  static const auto* const kTypes = [] {
    auto* types = new std::map<const Descriptor*, RecordType>;
    const google::protobuf::FileDescriptor& file = *v1::NodeRecord::descriptor()->file();
    for (int i = 0; i < file.message_type_count(); ++i) {
      types->emplace(file.message_type(i), *file.message_type(i));
    }
    return types;
  }();
  return *kTypes;
}

}  // namespace

const RecordType& RecordType::Of(const Descriptor& message) { return AllTypes().at(&message); }

RecordType::RecordType(const Descriptor& message)
    : attribute_(message.options().GetExtension(v1::attribute).id()),
      size_(message.options().GetExtension(v1::attribute).size()),
      components_(message.field_count()) {
  const auto named = [&](const std::string& name) {
    return &(*this)[message.FindFieldByName(name)];
  };
  for (int i = 0; i < message.field_count(); ++i) {
    Component& component = components_[i];
    component.field = message.field(i);
    const v1::Wire& wire = component.field->options().GetExtension(v1::wire);
    component.wire = &wire;
    component.place = BitsAt(wire.byte(), wire.skip(), wire.bits());
    for (const uint32_t bit : wire.mask()) component.place.mask |= uint64_t{1} << bit;
    for (const std::string& name : wire.of()) component.of.push_back(named(name));
    if (!wire.selector().empty()) component.selector = named(wire.selector());
    component.secret = component.stored().wire->secret();
    component.flag_names = absl::StrSplit(wire.names(), ' ', absl::SkipEmpty());
    if (wire.subject()) subject_ = &component;
  }
}

std::string WithoutKeys(uint16_t attribute, std::string record) {
  for (const auto& [message, type] : AllTypes()) {
    if (type.attribute() != attribute) continue;
    for (const Component& component : type.components()) {
      if (!component.secret || !absl::EndsWith(component.field->name(), "_key")) continue;
      const size_t end = std::min<size_t>(component.place.end_byte(), record.size());
      for (size_t i = component.place.offset / 8; i < end; ++i) record[i] = 0;
    }
  }
  return record;
}

}  // namespace ibfab
