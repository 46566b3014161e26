#include "daemon/cr/write_audit.h"

#include "daemon/cr/codec.h"

namespace ibfab {
namespace {

absl::string_view ActionOf(const CrWrite& write) {
  return write.take_semaphore ? "cr_semaphore" : "cr_write";
}

void AddDevice(JsonLine& line, const CrDevice& device) {
  line.Add("target", device.label);
  if (device.lid != Lid{}) line.Add("lid", device.lid);
  if (device.gid.guid != Guid{}) line.Add("port_guid", device.gid.guid);
  if (device.node_guid != Guid{}) line.Add("node_guid", device.node_guid);
  if (!device.name.empty()) line.Add("name", device.name);
}

// Each run of consecutive addresses, with its values unless there are none.
void AddBlocks(JsonLine& line, Dwords addresses, Dwords values) {
  line.BeginArray("blocks");
  for (size_t first = 0, count = 0; first < addresses.size(); first += count) {
    count = 1;
    while (first + count < addresses.size() &&
           addresses[first + count] == addresses[first] + 4 * count) {
      ++count;
    }
    line.BeginObject().Add("address", addresses[first]).Add("count", count);
    if (!values.empty()) line.AddArray("values", values.subspan(first, count));
    line.EndObject();
  }
  line.EndArray();
}

absl::string_view ToString(Carrier carrier) {
  if (carrier == Carrier::kSmp) return "smp";
  return carrier == Carrier::kClass09 ? "0x09" : "0x0a";
}

}  // namespace

void AuditIntent(AuditTrail& trail, const CrWrite& write, const CrDevice& device,
                 const Chip& chip) {
  trail.Add(ActionOf(write), [&](JsonLine& line) {
    AddDevice(line, device);
    line.Add("hardware_id", static_cast<uint16_t>(chip.id)).Add("carrier", ToString(write.carrier));
    AddBlocks(line, write.addresses, write.values);
    if (write.mask) line.Add("mask", *write.mask);
    if (!write.expected_values.empty()) line.AddArray("expected_values", write.expected_values);
    if (write.repeatable) line.Add("repeatable", true);
  });
}

void AuditOutcome(AuditTrail& trail, const CrWrite& write, const CrDevice& device,
                  const CrWriteResult& result) {
  trail.Note("outcome", [&](JsonLine& line) {
    line.Add("action", ActionOf(write));
    AddDevice(line, device);
    AddBlocks(line, write.addresses, {});
    line.Add("outcome", ToString(result.outcome)).Add("dwords_written", result.dwords_written);
    if (!result.old_values.empty()) line.AddArray("old_values", result.old_values);
    AddAuditError(line, result.status);
  });
}

void AuditRefusal(AuditTrail& trail, const CrWrite& write, absl::Span<const std::string> targets,
                  const absl::Status& why) {
  constexpr size_t kKept = 16;
  constexpr size_t kLongestTarget = 100;
  trail.Refuse(ActionOf(write), why, [&](JsonLine& line) {
    line.BeginArray("targets");
    for (absl::string_view target : targets.subspan(0, kKept)) {
      line.Element(target.substr(0, kLongestTarget));
    }
    line.EndArray().Add("target_count", targets.size());
    AddBlocks(line, Dwords(write.addresses).subspan(0, kKept), write.values);
    if (write.dry_run) line.Add("dry_run", true);
  });
}

}  // namespace ibfab
