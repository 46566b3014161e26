#include "daemon/directory/target.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"
#include "daemon/directory/host_list.h"

namespace ibfab {
namespace {

bool ConsumeKeyword(absl::string_view& text, absl::string_view keyword) {
  if (!absl::StartsWithIgnoreCase(text, keyword)) return false;
  text = absl::StripLeadingAsciiWhitespace(text.substr(keyword.size()));
  return true;
}

absl::Status Bad(absl::string_view text, absl::string_view problem) {
  return absl::InvalidArgumentError(absl::StrCat("target ", Quoted(text), ": ", problem));
}

// Nothing if the text does not look like a LID or a range at all.
std::optional<absl::StatusOr<Target>> ParseLids(absl::string_view text) {
  const size_t dash = text.find('-');
  const bool range = dash != absl::string_view::npos;
  const auto first = ParseNumber(absl::StripAsciiWhitespace(text.substr(0, dash)));
  const auto last = range ? ParseNumber(absl::StripAsciiWhitespace(text.substr(dash + 1))) : first;
  if (!first || !last) return std::nullopt;
  if (!IsUnicastLid(*first) || !IsUnicastLid(*last)) {
    return Bad(text, absl::StrCat("a unicast LID is 1 to ", kMaxUnicastLid));
  }
  if (*first > *last) return Bad(text, "a range must rise");
  return range ? Target(LidRange{Lid(*first), Lid(*last)}) : Target(Lid(*first));
}

// As 0x..., or as sysfs and ibstat show it: 16 digits, with or without colons.
std::optional<Guid> ParseGuid(absl::string_view text) {
  std::string digits(text);
  if (text.size() == 19 && text[4] == ':' && text[9] == ':' && text[14] == ':') {
    std::erase(digits, ':');
  }
  const bool marked = absl::StartsWithIgnoreCase(digits, "0x");
  if (marked ? digits.size() <= 6 : digits.size() != 16) return std::nullopt;
  const std::optional<uint64_t> value = ParseNumber(marked ? digits : "0x" + digits);
  return value ? std::optional(Guid{*value}) : std::nullopt;
}

class Expander {
 public:
  Expander(const NodeMap* nodes, absl::FunctionRef<void(Match&)> visit)
      : nodes_(nodes), visit_(visit) {}

  void operator()(Lid lid) const { VisitLid(lid, nodes_ ? nodes_->ByLid(lid) : nullptr, ""); }

  void operator()(const LidRange& range) const {
    bool any = false;
    for (unsigned lid = Raw(range.first); lid <= Raw(range.last); ++lid) {
      if (const Port* port = nodes_->ByLid(Lid(lid))) {
        VisitLid(Lid(lid), port, absl::StrCat(lid));
        any = true;
      }
    }
    if (!any) Unknown("no LID in this range is assigned");
  }

  void operator()(Guid guid) const {
    if (const Port* port = nodes_->ByPortGuid(guid)) return VisitPort(*port, "");
    const NodeMap::Ports ports = nodes_->ByNodeGuid(guid);
    for (const Port* port : ports) VisitPort(*port, "");
    if (ports.empty()) Unknown("no port or node on the fabric has the GUID " + ToString(guid));
  }

  void operator()(const Gid& gid) const {
    if (const Port* port = nodes_->ByGid(gid)) return VisitPort(*port, "");
    Match match{.gid = gid};
    visit_(match);
  }

  void operator()(const NodeName& target) const {
    NodeMap::Ports ports = nodes_->ByName(target.name);
    if (ports.empty()) ports = nodes_->ByHost(target.name);
    if (ports.empty()) return Unknown("no node on the fabric is named " + Quoted(target.name));
    const auto other_node = [&](const Port* port) {
      return port->node_guid != ports[0]->node_guid;
    };
    if (std::any_of(ports.begin(), ports.end(), other_node)) return Ambiguous(target.name, ports);
    for (const Port* port : ports) VisitPort(*port, "");
  }

  void operator()(const HostList& target) const {
    const absl::StatusOr<std::vector<std::string>> hosts = ExpandHostList(target.pattern);
    if (!hosts.ok()) return Unknown(hosts.status().message());
    for (const std::string& host : *hosts) {
      bool any = false;
      for (const Port* port : nodes_->ByHost(host)) {
        if (port->type != NodeType::kAdapter) continue;
        VisitPort(*port, port->name);
        any = true;
      }
      if (!any) {
        Unknown("no adapter on the fabric belongs to host " + Quoted(host),
                "host:" + Printable(host));
      }
    }
  }

  void operator()(NodeType type) const {
    bool any = false;
    for (const Port& port : nodes_->ports()) {
      if (port.type != type) continue;
      VisitPort(port, port.name);
      any = true;
    }
    if (!any) Unknown(absl::StrCat("the fabric has no ", ToString(type)));
  }

 private:
  void VisitLid(Lid lid, const Port* port, std::string label) const {
    Match match{.port = port,
                .lid = lid,
                .gid = port ? port->gid : Gid{},
                .by_lid = true,
                .label = std::move(label)};
    visit_(match);
  }

  void VisitPort(const Port& port, std::string label) const {
    Match match{.port = &port, .lid = port.lid, .gid = port.gid, .label = std::move(label)};
    visit_(match);
  }

  void Unknown(absl::string_view message, std::string label = "") const {
    Match match{.status = Fail(kUnknownTarget, message), .label = std::move(label)};
    visit_(match);
  }

  void Ambiguous(absl::string_view name, NodeMap::Ports ports) const {
    constexpr size_t kListed = 16;
    std::string message = absl::StrCat(Quoted(name), " fits ", ports.size(), " ports: ");
    for (const Port* port : ports.first(std::min(kListed, ports.size()))) {
      absl::StrAppend(&message, port == ports[0] ? "" : ", ", port->name, " (LID ", Raw(port->lid),
                      ", ", ToString(port->gid.guid), ")");
    }
    absl::StrAppend(&message, ports.size() > kListed ? " and more" : "",
                    "; name one by LID or GUID, or all of a host's with host:NAME");
    Match match{.status = Fail(kAmbiguousTarget, message)};
    visit_(match);
  }

  const NodeMap* nodes_;
  absl::FunctionRef<void(Match&)> visit_;
};

}  // namespace

absl::StatusOr<Target> ParseTarget(const absl::string_view original) {
  if (original.size() > kMaxTargetText) {
    return Bad(original, absl::StrCat("longer than ", kMaxTargetText, " bytes"));
  }
  absl::string_view text = absl::StripAsciiWhitespace(original);
  if (ConsumeKeyword(text, "lid:")) {
    return ParseLids(text).value_or(Bad(original, "not a LID or a range of LIDs"));
  }
  if (ConsumeKeyword(text, "guid:")) {
    if (const std::optional<Guid> guid = ParseGuid(text)) return *guid;
    if (const std::optional<uint64_t> number = ParseNumber(text)) return Guid{*number};
    return Bad(original, "not a GUID such as 0x0002c90300080e85");
  }
  if (ConsumeKeyword(text, "host:")) {
    const absl::StatusOr<size_t> count = CountHostList(text);
    if (!count.ok()) return count.status();
    return HostList{std::string(text)};
  }
  if (ConsumeKeyword(text, "all:")) {
    if (absl::EqualsIgnoreCase(text, "switches")) return NodeType::kSwitch;
    if (absl::EqualsIgnoreCase(text, "adapters")) return NodeType::kAdapter;
    return Bad(original, "write all:switches or all:adapters");
  }
  if (!ConsumeKeyword(text, "name:")) {
    if (const std::optional<Guid> guid = ParseGuid(text)) return *guid;
    if (auto lids = ParseLids(text)) return *std::move(lids);
    if (const std::optional<Gid> gid = ParseGid(text)) return *gid;
  }
  if (text.empty()) return Bad(original, "empty");
  return NodeName{std::string(text)};
}

size_t Breadth(const Target& target) {
  if (const auto* range = std::get_if<LidRange>(&target)) {
    return Raw(range->last) - Raw(range->first) + 1;
  }
  if (const auto* hosts = std::get_if<HostList>(&target)) {
    return CountHostList(hosts->pattern).value_or(1);
  }
  return std::holds_alternative<NodeType>(target) ? kMaxUnicastLid : 1;
}

void Expand(const Target& target, const NodeMap* nodes, absl::FunctionRef<void(Match&)> visit) {
  std::visit(Expander(nodes, visit), target);
}

}  // namespace ibfab
