#include "tests/lab/topology.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "common/text.h"

namespace ibfab::lab {
namespace {

constexpr uint32_t kMellanox = 0x02c9;
constexpr uint16_t kConnectX7 = 4129;
constexpr uint16_t kQuantum2 = 54002;
constexpr int kMaxNodePorts = 254;

void Connect(std::vector<Node>& nodes, int a, int b) {
  const int port_a = nodes[a].ports.size();
  const int port_b = nodes[b].ports.size();
  nodes[a].ports.push_back({.peer = b, .peer_port = port_b});
  nodes[b].ports.push_back({.peer = a, .peer_port = port_a});
}

// Takes what lies between the next `open` and `close` off the front of `text`.
std::optional<absl::string_view> TakeBetween(absl::string_view& text, char open, char close) {
  const size_t start = text.find(open);
  const size_t end = start == text.npos ? start : text.find(close, start + 1);
  if (end == text.npos) return std::nullopt;
  const absl::string_view inside = text.substr(start + 1, end - start - 1);
  text.remove_prefix(end + 1);
  return inside;
}

uint64_t Hex(absl::string_view text) {
  uint64_t value = 0;
  return absl::SimpleHexAtoi(text, &value) ? value : 0;
}

std::vector<absl::string_view> Words(absl::string_view text) {
  return absl::StrSplit(text, absl::ByAnyChar(" \t#"), absl::SkipEmpty());
}

uint16_t LidIn(absl::string_view comment) {
  const auto words = Words(comment);
  for (size_t i = 0; i + 1 < words.size(); ++i) {
    const uint64_t lid = ParseNumber(words[i + 1]).value_or(0);
    if (absl::EqualsIgnoreCase(words[i], "lid") && IsUnicastLid(lid)) return lid;
  }
  return 0;
}

absl::string_view AfterLastQuote(absl::string_view text) {
  return text.substr(text.rfind('"') + 1);
}

class Parser {
 public:
  absl::StatusOr<Topology> Parse(absl::string_view text) {
    for (const Line& line : ContentLines(text)) {
      line_ = line.number;
      const absl::Status status =
          line.text[0] == '[' ? ParsePort(line.text) : ParseOther(line.text);
      if (!status.ok()) return status;
    }
    for (const Cable& cable : cables_) {
      if (absl::Status status = Lay(cable); !status.ok()) return status;
    }
    if (cables_.empty()) {
      return absl::InvalidArgumentError("it has no links: is it the output of ibnetdiscover?");
    }
    constexpr absl::string_view kOrigin = "Initiated from node ";
    if (const size_t at = text.find(kOrigin); at != text.npos) {
      const uint64_t guid = Hex(text.substr(at + kOrigin.size(), 16));
      const auto origin = std::ranges::find(topology_.nodes, guid, &Node::guid);
      if (origin != topology_.nodes.end()) topology_.origin = origin - topology_.nodes.begin();
    }
    return std::move(topology_);
  }

 private:
  struct Cable {
    int line;
    int node;
    int port;
    std::string peer;
    uint64_t peer_port;
  };

  absl::Status Error(absl::string_view message) const {
    return absl::InvalidArgumentError(absl::StrCat("line ", line_, ": ", message));
  }

  // Lines that say nothing about nodes, such as chassis headings and warnings, are skipped.
  absl::Status ParseOther(absl::string_view text) {
    const std::string word = absl::AsciiStrToLower(text.substr(0, text.find_first_of(" \t=")));
    if (word == "switch") return ParseNode(NodeType::kSwitch, text);
    if (word == "ca" || word == "hca") return ParseNode(NodeType::kAdapter, text);
    if (word == "rt") return ParseNode(NodeType::kRouter, text);
    const absl::string_view rest = text.substr(text.find('=') + 1);
    const uint64_t value = Hex(rest.substr(0, rest.find_first_of("(#")));
    if (word == "vendid") next_.vendor_id = value;
    if (word == "devid") next_.device_id = value;
    if (word == "sysimgguid") next_.system_guid = value;
    if (word == "switchguid" || word == "caguid" || word == "rtguid") next_.guid = value;
    return absl::OkStatus();
  }

  // Switch 36 "S-0002c90300000001" # "description" enhanced port 0 lid 9 lmc 0
  absl::Status ParseNode(NodeType type, absl::string_view text) {
    const auto words = Words(text);
    const uint64_t ports = words.size() < 2 ? 0 : ParseNumber(words[1]).value_or(0);
    const auto id = TakeBetween(text, '"', '"');
    if (ports == 0 || ports > kMaxNodePorts || !id) {
      return Error("a node needs its number of ports, 1 to 254, and an id in quotes");
    }
    Node node = std::exchange(next_, {});
    node.type = type;
    if (node.guid == 0) node.guid = Hex(id->substr(id->find('-') + 1));
    if (node.guid == 0) return Error("this node has no GUID");
    if (!index_.emplace(absl::AsciiStrToLower(*id), topology_.nodes.size()).second ||
        !guids_.insert(node.guid).second) {
      return Error(absl::StrCat("node ", Quoted(*id), " appears twice"));
    }
    const size_t open = text.find('"');
    node.description = std::string(
        open == text.npos ? *id : text.substr(open + 1, text.rfind('"') - open - 1).substr(0, 64));
    node.ports.resize(ports + 1);
    for (size_t number = 0; number <= ports; ++number) node.ports[number].guid = node.guid + number;
    node.ports[0].lid = LidIn(AfterLastQuote(text));
    topology_.nodes.push_back(std::move(node));
    return absl::OkStatus();
  }

  // [1](2c90300000011) "S-0002c90300000001"[17] # lid 5 lmc 0 "description" lid 9 4xNDR
  absl::Status ParsePort(absl::string_view text) {
    if (topology_.nodes.empty()) return Error("a port comes before any node");
    Node& node = topology_.nodes.back();
    absl::string_view near_end = text.substr(0, text.find('"'));
    const uint64_t number = ParseNumber(TakeBetween(near_end, '[', ']').value_or("")).value_or(0);
    if (number == 0 || number >= node.ports.size()) return Error("the node has no such port");
    const auto peer = TakeBetween(text, '"', '"');
    const auto peer_port = ParseNumber(TakeBetween(text, '[', ']').value_or(""));
    if (!peer || !peer_port) return Error("a port needs the id and the port of its far end");

    NodePort& port = node.ports[number];
    if (const uint64_t guid = Hex(TakeBetween(near_end, '(', ')').value_or(""))) port.guid = guid;
    if (!node.is_switch()) port.lid = LidIn(text.substr(0, text.find('"')));
    for (const absl::string_view word : Words(AfterLastQuote(text))) {
      if (absl::ascii_isdigit(word[0]) && word.find_first_of("xX") != word.npos) {
        port.link = std::string(word);
      }
    }
    cables_.push_back({line_, static_cast<int>(topology_.nodes.size() - 1),
                       static_cast<int>(number), absl::AsciiStrToLower(*peer), *peer_port});
    return absl::OkStatus();
  }

  absl::Status Lay(const Cable& cable) {
    line_ = cable.line;
    const auto peer = index_.find(cable.peer);
    if (peer == index_.end()) {
      return Error(
          absl::StrCat("node ", Quoted(cable.peer), " is missing: is the file cut short?"));
    }
    std::vector<NodePort>& peer_ports = topology_.nodes[peer->second].ports;
    if (cable.peer_port == 0 || cable.peer_port >= peer_ports.size()) {
      return Error("the far end has no such port");
    }
    NodePort& near = topology_.nodes[cable.node].ports[cable.port];
    NodePort& far = peer_ports[cable.peer_port];
    if (near.peer == peer->second && near.peer_port == static_cast<int>(cable.peer_port)) {
      return absl::OkStatus();
    }
    if (near.peer != kNoNode || far.peer != kNoNode) return Error("a port has two cables");
    near.peer = peer->second;
    near.peer_port = cable.peer_port;
    far.peer = cable.node;
    far.peer_port = cable.port;
    far.link = near.link;
    return absl::OkStatus();
  }

  int line_ = 0;
  Node next_;
  Topology topology_;
  std::map<std::string, int> index_;
  std::set<uint64_t> guids_;
  std::vector<Cable> cables_;
};

// ibsim knows no speed above HDR.
std::string SimulatorLink(absl::string_view link) {
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(absl::AsciiStrToUpper(link), 'X');
  const std::set<std::string> widths = {"1", "2", "4", "8", "12"};
  const std::set<std::string> speeds = {"SDR", "DDR", "QDR", "FDR10", "FDR", "EDR"};
  return absl::StrCat(widths.contains(parts.first) ? parts.first : "4", "x",
                      speeds.contains(parts.second) ? parts.second : "HDR");
}

}  // namespace

absl::string_view Node::name() const {
  absl::string_view text = description;
  // A managed switch calls itself "MF0;NAME:MODEL/U1".
  if (const auto inside = TakeBetween(text, ';', ':')) return *inside;
  return text.substr(0, text.find(' '));
}

absl::StatusOr<Topology> GenerateFatTree(const TreeShape& shape, int fabric) {
  const auto ceiling = [](int a, int b) { return (a + b - 1) / b; };
  const int per_leaf =
      shape.hosts_per_leaf != 0 ? shape.hosts_per_leaf : std::min(32, ceiling(shape.hosts, 2));
  const int leaves = ceiling(shape.hosts, per_leaf);
  // Up to 64 leaves meet at the spines. More are split into pods, which core switches join.
  const int pod_leaves = leaves <= 64 ? leaves : 32;
  const int pods = ceiling(leaves, pod_leaves);
  const int pod_spines = pods == 1 ? std::max(2, leaves / 2) : 8;
  const int cores = pods == 1 ? 0 : 4 * pod_spines;
  const int total = shape.hosts + leaves + pods * pod_spines + cores;
  if (pods > 64 || !IsUnicastLid(((shape.hosts + 1) << shape.lmc) + total - shape.hosts)) {
    return absl::InvalidArgumentError("such a tree needs more LIDs or switch ports than there are");
  }

  Topology topology = {.origin = 0};
  std::vector<Node>& nodes = topology.nodes;
  const auto add = [&](NodeType type, std::string description) {
    const bool is_switch = type == NodeType::kSwitch;
    const uint64_t guid = 0x0002'c903'0000'0000 + ((fabric + 1) << 24) + 16 * (nodes.size() + 1);
    nodes.push_back({type, guid, guid, kMellanox, is_switch ? kQuantum2 : kConnectX7,
                     std::move(description), std::vector<NodePort>(1)});
  };
  const auto add_switches = [&](absl::string_view kind, int count) {
    const int first = nodes.size();
    for (int i = 1; i <= count; ++i) {
      add(NodeType::kSwitch, absl::StrFormat("MF0;%s%02d:MQM9700/U1", kind, i));
    }
    return first;
  };
  for (int i = 1; i <= shape.hosts; ++i) {
    add(NodeType::kAdapter, absl::StrFormat("node%04d mlx5_%d", i, fabric));
  }
  const int first_leaf = add_switches("leaf", leaves);
  const int first_spine = add_switches("spine", pods * pod_spines);
  const int first_core = add_switches("core", cores);

  for (int host = 0; host < shape.hosts; ++host) Connect(nodes, host, first_leaf + host / per_leaf);
  for (int leaf = 0; leaf < leaves; ++leaf) {
    nodes[first_leaf + leaf].ports.resize(per_leaf + 1);
    for (int i = 0; i < pod_spines; ++i) {
      Connect(nodes, first_leaf + leaf, first_spine + leaf / pod_leaves * pod_spines + i);
    }
  }
  for (int core = 0; core < cores; ++core) {
    for (int pod = 0; pod < pods; ++pod) {
      Connect(nodes, first_core + core, first_spine + pod * pod_spines + core / 4);
    }
  }
  int lid = 1 << shape.lmc;
  for (Node& node : nodes) {
    NodePort& port = node.ports[node.is_switch() ? 0 : 1];
    port.guid = node.guid + (node.is_switch() ? 0 : 1);
    port.lid = lid;
    lid += node.is_switch() ? 1 : 1 << shape.lmc;
  }
  return topology;
}

absl::StatusOr<Topology> ParseTopology(absl::string_view text) { return Parser().Parse(text); }

std::string SimulatorName(int node) { return absl::StrCat("n", node); }

std::string SimulatorFile(const Topology& topology) {
  std::string text;
  int index = 0;
  for (const Node& node : topology.nodes) {
    const bool is_router = node.type == NodeType::kRouter;
    const char* kind = node.is_switch() ? "Switch" : is_router ? "Rt" : "Ca";
    absl::StrAppendFormat(&text, "vendid=%#x\ndevid=%#x\nsysimgguid=%#x\n%sguid=%#x\n",
                          node.vendor_id, node.device_id, node.system_guid,
                          absl::AsciiStrToLower(kind), node.guid);
    absl::StrAppendFormat(&text, "%s %d \"%s\" # \"\" enhanced port 0 lid %d lmc 0\n", kind,
                          node.ports.size() - 1, SimulatorName(index++), node.ports[0].lid);
    for (size_t number = 1; number < node.ports.size(); ++number) {
      const NodePort& port = node.ports[number];
      if (port.peer == kNoNode) continue;
      // ibsim reads no link from a router's ports, so they stay at its default.
      const bool to_router = topology.nodes[port.peer].type == NodeType::kRouter;
      absl::StrAppendFormat(&text, "[%d] \"%s\"[%d] # lid %d lmc 0 \"\" lid 0 %s\n", number,
                            SimulatorName(port.peer), port.peer_port, port.lid,
                            to_router ? "4xSDR" : SimulatorLink(port.link));
    }
    text += "\n";
  }
  return text;
}

}  // namespace ibfab::lab
