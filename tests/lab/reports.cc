#include "tests/lab/reports.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/ids.h"
#include "common/text.h"
#include "tests/lab/preload/chip.h"

namespace ibfab::lab {
namespace {

using Json = nlohmann::ordered_json;

std::string Render(const Json& object, Format format) {
  if (format == Format::kJson) return object.dump() + "\n";
  std::string text;
  for (const auto& [key, value] : object.items()) {
    absl::StrAppendFormat(&text, "%-22s %s\n", key,
                          value.is_string() ? value.get<std::string>() : value.dump());
  }
  return text;
}

std::string NameOf(const std::map<int, std::string>& names, int code) {
  return names.contains(code) ? names.at(code) : absl::StrFormat("%#x", code);
}

std::string SaRequestName(int method, int attribute) {
  static const std::map<int, std::string> kMethods = {
      {0x01, "Get"}, {0x02, "Set"}, {0x12, "GetTable"}, {0x14, "GetMulti"}, {0x15, "Delete"}};
  static const std::map<int, std::string> kAttributes = {
      {0x01, "ClassPortInfo"},   {0x03, "InformInfo"},       {0x11, "NodeRecord"},
      {0x12, "PortInfoRecord"},  {0x13, "SL2VLTableRecord"}, {0x14, "SwitchInfoRecord"},
      {0x15, "LFTRecord"},       {0x17, "MFTRecord"},        {0x18, "SMInfoRecord"},
      {0x20, "LinkRecord"},      {0x30, "GUIDInfoRecord"},   {0x31, "ServiceRecord"},
      {0x33, "PKeyTableRecord"}, {0x35, "PathRecord"},       {0x36, "VLArbTableRecord"},
      {0x38, "MCMemberRecord"},  {0x3a, "MultiPathRecord"},  {0xf3, "InformInfoRecord"}};
  return NameOf(kMethods, method) + " " + NameOf(kAttributes, attribute);
}

Json ByTrap(const std::array<Counter, 512>& values) {
  Json object = Json::object();
  for (size_t trap = 0; trap < values.size(); ++trap) {
    if (values[trap] != 0) object[absl::StrCat(trap)] = values[trap].load();
  }
  return object;
}

std::string StateName(const Port& port) {
  constexpr const char* kNames[] = {"", "down", "init", "armed", "active"};
  return kNames[port.state];
}

}  // namespace

std::string InfoReport(Lab& lab, Format format) {
  Json info = {{"folder", lab.folder().string()}, {"programs", UnpackedPrograms().string()}};
  for (const Adapter& adapter : lab.views().Adapters(kLocalView)) {
    const Port& port = lab.shared().ports[adapter.port];
    info["adapters"].push_back({{"name", adapter.name},
                                {"fabric", port.fabric},
                                {"port_guid", ToString(Guid{port.guid})},
                                {"lid", port.lid.load()},
                                {"state", StateName(port)}});
  }
  for (const Fabric& fabric : lab.fabrics()) {
    Json managers = Json::array();
    for (const auto& [node, pid] : fabric.managers.Running()) {
      managers.push_back({{"host", Printable(fabric.subnet.topology().nodes[node].name())},
                          {"lid", lab.shared().ports[fabric.subnet.PortOf(node)].lid.load()},
                          {"pid", pid}});
    }
    info["fabrics"].push_back({{"folder", fabric.managers.folder().string()},
                               {"sm_log", fabric.managers.log().string()},
                               {"sms", managers}});
  }
  return Render(info, format);
}

std::string NodesReport(Lab& lab, const Fabric& fabric, Format format) {
  const std::vector<Node>& nodes = fabric.subnet.topology().nodes;
  std::string text;
  for (int index = 0; index < static_cast<int>(nodes.size()); ++index) {
    const Node& node = nodes[index];
    const Port& port = lab.shared().ports[fabric.subnet.PortOf(index)];
    if (format == Format::kText) {
      absl::StrAppendFormat(&text, "%5d  %s  %-7s  %-6s  %s\n", port.lid.load(),
                            ToString(Guid{node.guid}), ToString(node.type), StateName(port),
                            Printable(node.description));
      continue;
    }
    Json links = Json::array();
    for (int number = 1; number < static_cast<int>(node.ports.size()); ++number) {
      const NodePort& cable = node.ports[number];
      if (cable.peer == kNoNode) continue;
      links.push_back({{"port", number},
                       {"peer", Printable(nodes[cable.peer].name())},
                       {"peer_port", cable.peer_port},
                       {"plugged", fabric.subnet.IsPlugged(index, number)}});
    }
    text += Render({{"name", Printable(node.name())},
                    {"description", Printable(node.description)},
                    {"type", std::string(ToString(node.type))},
                    {"lid", port.lid.load()},
                    {"guid", ToString(Guid{node.guid})},
                    {"port_guid", ToString(Guid{port.guid})},
                    {"gid", ToString(Gid{port.subnet_prefix, Guid{port.guid}})},
                    {"state", StateName(port)},
                    {"device_id", node.device_id},
                    {"hardware_id", lab.shared().devices[port.device].hardware_id.load()},
                    {"links", links}},
                   format);
  }
  return text;
}

std::string CountersReport(const Counters& counters, Format format) {
  Json by_kind = Json::object();
  uint64_t total = 0;
  for (size_t method = 0; method < counters.sa_requests.size(); ++method) {
    for (size_t attribute = 0; attribute < 256; ++attribute) {
      const uint64_t count = counters.sa_requests[method][attribute];
      if (count != 0) by_kind[SaRequestName(method, attribute)] = count;
      total += count;
    }
  }
  Json report = {{"sa_requests", total},
                 {"sa", by_kind},
                 {"reports", ByTrap(counters.reports)},
                 {"last_report_unix_ns", ByTrap(counters.last_report_unix_ns)}};
#define COUNTER(name) report[#name] = counters.name.load()
  COUNTER(report_responses);
  COUNTER(sa_backlogged);
  COUNTER(smps);
  COUNTER(cr_reads);
  COUNTER(cr_writes);
  COUNTER(cr_dwords_read);
  COUNTER(cr_dwords_written);
  COUNTER(general_info);
  COUNTER(semaphores_taken);
  COUNTER(device_resets);
  COUNTER(key_violations);
  COUNTER(rmpp_segments);
  COUNTER(rmpp_acks);
  COUNTER(rmpp_stops);
  COUNTER(rmpp_aborts);
  COUNTER(timeouts);
  COUNTER(unmatched_replies);
  COUNTER(refused_sends);
  COUNTER(overruns);
  COUNTER(lost);
  COUNTER(repeated);
  COUNTER(reordered);
#undef COUNTER
  return Render(report, format);
}

std::string WritesReport(Lab& lab, const Fabric& fabric, Format format) {
  const std::vector<Node>& nodes = fabric.subnet.topology().nodes;
  std::string text;
  for (int index = 0; index < static_cast<int>(nodes.size()); ++index) {
    const PortId port = fabric.subnet.PortOf(index);
    const Chip chip(lab.shared(), port);
    const std::string name = Printable(nodes[index].name());
    for (const auto& [address, writes] : chip.Writes()) {
      text += format == Format::kText ? absl::StrFormat("%s  0x%08x = 0x%08x  writes: %d\n", name,
                                                        address, chip.Peek(address), writes)
                                      : Render({{"name", name},
                                                {"lid", lab.shared().ports[port].lid.load()},
                                                {"address", address},
                                                {"value", chip.Peek(address)},
                                                {"writes", writes}},
                                               format);
    }
  }
  return text;
}

}  // namespace ibfab::lab
