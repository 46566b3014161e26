#include "daemon/events/event_filter.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "daemon/directory/host_list.h"

namespace ibfab {

absl::Status EventFilter::Add(const Target& target) {
  const auto* hosts = std::get_if<HostList>(&target);
  targets_ += hosts != nullptr ? Breadth(target) : 1;
  if (targets_ > kMaxTargets) {
    return absl::InvalidArgumentError(
        absl::StrCat("an event filter takes at most ", kMaxTargets, " targets"));
  }
  const auto add_lids = [this](Lid first, Lid last) {
    lids_.resize(std::max<size_t>(lids_.size(), Raw(last) + 1));
    std::fill(lids_.begin() + Raw(first), lids_.begin() + Raw(last) + 1, true);
  };
  if (const auto* lid = std::get_if<Lid>(&target)) add_lids(*lid, *lid);
  if (const auto* range = std::get_if<LidRange>(&target)) add_lids(range->first, range->last);
  if (const auto* guid = std::get_if<Guid>(&target)) guids_.insert(*guid);
  if (const auto* gid = std::get_if<Gid>(&target)) gids_.insert(*gid);
  if (const auto* type = std::get_if<NodeType>(&target)) node_types_.insert(*type);
  if (const auto* node = std::get_if<NodeName>(&target)) names_.insert(NameKey(node->name));
  if (hosts != nullptr) {
    const auto names = ExpandHostList(hosts->pattern);
    if (!names.ok()) return names.status();
    for (const std::string& name : *names) hosts_.insert(NameKey(name));
  }
  return absl::OkStatus();
}

bool EventFilter::Passes(const Event& event) const {
  if (types_.any() && !types_.test(static_cast<size_t>(event.type))) return false;
  return targets_ == 0 || (event.port && Names(*event.port)) ||
         (event.other && Names(*event.other)) || (event.group && gids_.contains(*event.group));
}

bool EventFilter::Names(const Port& port) const {
  const size_t lids_end = std::min(lids_.size(), Raw(port.lid) + (size_t{1} << port.lmc));
  for (size_t lid = Raw(port.lid); lid < lids_end; ++lid) {
    if (lids_[lid]) return true;
  }
  if (guids_.contains(port.gid.guid) || guids_.contains(port.node_guid) ||
      gids_.contains(port.gid) || node_types_.contains(port.type)) {
    return true;
  }
  if (names_.empty() && hosts_.empty()) return false;
  const auto fits = [&](const std::string& key) {
    const absl::string_view host = HostOfKey(key);
    return names_.contains(key) || names_.contains(host) ||
           (port.type == NodeType::kAdapter && hosts_.contains(host));
  };
  return fits(NameKey(port.name)) || fits(NameKey(port.description));
}

}  // namespace ibfab
