#include "tests/events/event_rig.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "daemon/events/layouts.h"

namespace ibfab {
namespace {

absl::string_view NameOf(EventType type) {
  constexpr absl::string_view kNames[] = {
      "port_up",   "port_down", "lid_changed",   "description_changed", "capabilities", "link_up",
      "link_down", "link_trap", "group_created", "group_deleted",       "sm_changed",   "sa_up",
      "sa_down",   "local_up",  "local_down",    "local_changed",       "trap"};
  return kNames[static_cast<int>(type) - 1];
}

std::string ShortName(const Port& port) { return port.name.substr(0, port.name.find(' ')); }

}  // namespace

EventRig::EventRig(uint32_t seed, absl::Status claim_result) : Rig(8, 2, seed) {
  wire.claim_result = std::move(claim_result);
  for (int i = 1; i <= 8; ++i) links.insert({i, 1, 9, i});
  links.insert({{9, 21, 10, 1}, {9, 22, 10, 2}});
  AddTables();
  on_other = [this](const FakeWire::Packet& packet) { OnOther(packet); };
  routing_changed_ =
      routing.changed.Connect([this] { ++(routing.settled() ? settles : disturbs); });

  monitor.emplace(timeline, scheduler, sa, port, directory, routing, EventSettings());
  RunUntil([this] { return monitor->ready(); });
}

void EventRig::AddTables() {
  tables[sm_info_record::kAttribute] = [this](const Mad&) {
    Record record(sm_info_record::kSize);
    sm_info_record::kLid.Set(record, sm_lid);
    sm_info_record::kGuid.Set(record, Raw(GidOf(Lid(sm_lid)).guid));
    sm_info_record::kActivity.Set(record, activity);
    return std::vector<Record>{record};
  };
  tables[inform_info_record::kAttribute] = [this](const Mad&) {
    std::vector<Record> records;
    const auto add = [&](uint16_t trap) {
      const auto info = MutableBytes(records.emplace_back(inform_info_record::kSize))
                            .subspan(inform_info_record::kInfoOffset);
      inform_info::kIsGeneric.Set(info, 1);
      inform_info::kTrap.Set(info, trap);
    };
    if (other_subscriber) add(64);
    if (subscribed) add(0xffff);
    return records;
  };
  tables[link_record::kAttribute] = [this](const Mad& query) {
    using namespace link_record;
    std::vector<Record> records;
    const auto add = [&](int from, int from_port, int to, int to_port) {
      const uint16_t from_lid = Raw(Node(from).lid);
      if (Asks(query, kFromLid) && kFromLid.Get(RecordOf(query)) != from_lid) return;
      Record& record = records.emplace_back(kSize);
      kFromLid.Set(record, from_lid);
      kFromPort.Set(record, from_port);
      kToLid.Set(record, Raw(Node(to).lid));
      kToPort.Set(record, to_port);
    };
    for (const Link& link : links) {
      add(link.from_lid, link.from_port, link.to_lid, link.to_port);
      add(link.to_lid, link.to_port, link.from_lid, link.from_port);
    }
    return records;
  };
  tables[member_record::kAttribute] = [this](const Mad&) {
    std::vector<Record> records;
    for (const Gid& group : groups) {
      SetGid(member_record::kMgid, records.emplace_back(member_record::kSize), group);
    }
    return records;
  };
}

void EventRig::OnOther(const FakeWire::Packet& packet) {
  if (packet.mad.method() == ResponseTo(Method::kReport)) acknowledgements.push_back(packet.mad);
  if (packet.mad.attribute() != inform_info::kAttribute) return;
  ++subscribe_requests;
  if (subscribe_status == 0) subscribed = inform_info::kSubscribe.Get(RecordOf(packet.mad)) == 1;
  Mad reply = packet.mad;
  reply.Set(Mad::kStatus, subscribe_status);
  wire.Answer(packet, reply);
}

Mad EventRig::Report(Trap trap, int lid) {
  Mad report = Mad::Request(MgmtClass::kSa, kSaClassVersion, Method::kReport, 0x02);
  report.Set(Mad::kWholeTid, ++tid_);
  const MutableBytes notice = MutableBytes(report.bytes).subspan(kSaDataOffset);
  const Lid issuer = Lid(trap < Trap::kLinkState ? sm_lid : lid);
  notice[0] = 0x83;
  BytesAt(4, 2).Set(notice, static_cast<uint16_t>(trap));
  BytesAt(6, 2).Set(notice, Raw(issuer));
  if (trap < Trap::kLinkState) SetGid(BytesAt(16, 16), notice, GidOf(Lid(lid)));
  SetGid(BytesAt(64, 16), notice, GidOf(issuer));
  return report;
}

void EventRig::Deliver(const Mad& report) {
  if (subscribed) wire.Deliver({.lid = Lid(sm_lid)}, report);
  RunFor(1ms);
}

void EventRig::Sweep(Duration time) {
  for (const Instant end = timeline.now() + time; timeline.now() < end; RunFor(10ms)) {
    activity += 100;
  }
}

void EventRig::Unplug(int adapter) {
  links.erase({adapter, 1, 9, adapter});
  std::erase_if(nodes, [&](const Port& node) { return node.gid == GidOf(Lid(adapter)); });
}

void EventRig::Plug(int adapter) {
  links.insert({adapter, 1, 9, adapter});
  nodes.push_back(all_nodes_[adapter - 1]);
}

Port& EventRig::Node(int lid) { return *std::ranges::find(nodes, GidOf(Lid(lid)), &Port::gid); }

std::vector<std::string> EventRig::NewEvents() {
  std::vector<std::string> lines;
  for (; seen_ < monitor->log().last(); ++seen_) {
    const Event& event = monitor->log().After(seen_);
    std::string& line = lines.emplace_back(NameOf(event.type));
    if (event.port) absl::StrAppend(&line, " ", ShortName(*event.port));
    if (event.type != EventType::kLinkUp && event.type != EventType::kLinkDown) continue;
    absl::StrAppend(&line, ":", event.port->number, " ", ShortName(*event.other), ":",
                    event.other->number, " ", event.flaps);
  }
  return lines;
}

}  // namespace ibfab
