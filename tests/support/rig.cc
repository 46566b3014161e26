#include "tests/support/rig.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "daemon/sa/layouts.h"

namespace ibfab {

SchedulerRig::SchedulerRig(uint32_t seed, const SchedulerLimits& limits)
    : scheduler(timeline, limits, seed), wire(timeline, scheduler.listener(), seed) {
  scheduler.Attach(&wire);
}

void SchedulerRig::RunFor(Duration time) {
  RunUntil([] { return false; }, time);
}

bool SchedulerRig::RunUntil(const std::function<bool()>& condition, Duration limit) {
  const Instant end = timeline.now() + limit;
  while (!condition()) {
    if (timeline.next_deadline() > end) {
      timeline.SetNow(end);
      return false;
    }
    timeline.SetNow(timeline.next_deadline());
    timeline.RunDue();
  }
  return true;
}

Bytes RecordOf(const Mad& query) { return Bytes(query.bytes).subspan(kSaDataOffset); }

bool Asks(const Mad& query, Field field) { return (query.Get(BytesAt(48, 8)) & field.mask) != 0; }

Gid Rig::GidOf(Lid lid) { return {0xfe80000000000000, Guid{0x0002c90300000001U + Raw(lid) * 16}}; }

Rig::Rig(int adapters, int switches, uint32_t seed, const SchedulerLimits& limits)
    : SchedulerRig(seed, limits) {
  for (int i = 1; i <= adapters + switches; ++i) {
    const bool adapter = i <= adapters;
    const Gid gid = GidOf(Lid(i));
    nodes.push_back({.gid = gid,
                     .node_guid = Guid{Raw(gid.guid) - (adapter ? 1 : 0)},
                     .lid = Lid(i),
                     .number = static_cast<uint8_t>(adapter ? 1 : 0),
                     .type = adapter ? NodeType::kAdapter : NodeType::kSwitch,
                     .device_id = static_cast<uint16_t>(adapter ? 4129 : 54002),
                     .vendor_id = 0x2c9,
                     .description = adapter ? absl::StrCat("node", i, " mlx5_0")
                                            : absl::StrCat("switch", i - adapters)});
  }
  tables[0x01] = [](const Mad&) { return std::vector<Record>(1, Record(72)); };
  tables[node_record::kAttribute] = [this](const Mad& query) { return NodeRecords(query); };
  wire.on_request = [this](const FakeWire::Packet& packet) { OnRequest(packet); };
  port.Set({.device = "mlx5_0",
            .number = 1,
            .state = PortState::kActive,
            .gid = GidOf(Lid{2}),
            .lid = Lid{2},
            .sm_lid = Lid{1},
            .pkeys = {0xffff}});
  RunUntil([this] { return !directory.updating(); });
}

int Rig::Asked(uint16_t attribute) const {
  return std::count_if(wire.sent.begin(), wire.sent.end(), [attribute](const auto& packet) {
    const Mad& mad = packet.mad;
    return mad.mgmt_class() == MgmtClass::kSa && mad.attribute() == attribute &&
           (mad.method() == Method::kGet || mad.method() == Method::kGetTable) &&
           !rmpp::IsActive(mad);
  });
}

void Rig::OnRequest(const FakeWire::Packet& packet) {
  const Mad& query = packet.mad;
  if (query.mgmt_class() != MgmtClass::kSa) return on_other(packet);
  const uint64_t key = query.Get(BytesAt(36, 8));
  if (!sa_answers || (key != 0 && key != sa_key)) return;
  const bool get = query.method() == Method::kGet;
  const auto table = tables.find(query.attribute());
  if (table == tables.end() || (!get && query.method() != Method::kGetTable)) {
    return on_other(packet);
  }
  if (rmpp::IsActive(query)) return;

  const std::vector<Record> records = table->second(query);
  Mad reply = query;
  if (get) {
    if (records.size() == 1) {
      std::copy(records[0].begin(), records[0].end(), reply.bytes.begin() + kSaDataOffset);
    } else {
      reply.Set(Mad::kStatus, records.empty() ? 0x0300 : 0x0400);
    }
    return wire.Answer(packet, reply, sa_delay);
  }
  std::vector<uint8_t> payload;
  for (const Record& record : records) {
    reply.Set(BytesAt(44, 2), (record.size() + 7) / 8);
    payload.insert(payload.end(), record.begin(), record.end());
    payload.resize((payload.size() + 7) / 8 * 8);
  }
  wire.AnswerWithTransfer(packet, reply, std::move(payload), sa_delay);
}

std::vector<Rig::Record> Rig::NodeRecords(const Mad& query) const {
  using namespace node_record;
  std::vector<Record> records;
  for (const Port& node : nodes) {
    Record record(kSize);
    kLid.Set(record, Raw(node.lid));
    kNodeType.Set(record, static_cast<uint8_t>(node.type));
    kNodeGuid.Set(record, Raw(node.node_guid));
    kPortGuid.Set(record, Raw(node.gid.guid));
    kDeviceId.Set(record, node.device_id);
    kPortNumber.Set(record, node.number);
    kVendorId.Set(record, node.vendor_id);
    node.description.copy(reinterpret_cast<char*>(&record[kDescription.offset / 8]), 64);
    const auto differs = [&](Field field) {
      return Asks(query, field) && field.Get(RecordOf(query)) != field.Get(record);
    };
    const auto filters = {kLid, kNodeType, kNodeGuid, kPortGuid};
    if (std::none_of(filters.begin(), filters.end(), differs)) records.push_back(record);
  }
  return records;
}

}  // namespace ibfab
