#include "daemon/directory/directory.h"

#include <algorithm>

#include "common/text.h"
#include "daemon/sa/layouts.h"

namespace ibfab {
namespace {

// The SA walks every node for each, so past this many one table is cheaper.
constexpr size_t kMaxRefreshes = 128;

SaQuery NodeQuery(Method method) {
  return {
      .method = method, .attribute = node_record::kAttribute, .record_size = node_record::kSize};
}

// Nothing for a port that has no LID yet.
std::optional<Port> ParsePort(Bytes record) {
  using namespace node_record;
  if (!IsUnicastLid(kLid.Get(record))) return std::nullopt;
  const Bytes text = record.subspan(kDescription.offset / 8, kDescription.bits / 8);
  const auto type = NodeType(kNodeType.Get(record));
  return Port{
      .gid = {.guid = Guid{kPortGuid.Get(record)}},
      .node_guid = Guid{kNodeGuid.Get(record)},
      .lid = Lid(kLid.Get(record)),
      .number = static_cast<uint8_t>(type == NodeType::kSwitch ? 0 : kPortNumber.Get(record)),
      .type = type,
      .device_id = static_cast<uint16_t>(kDeviceId.Get(record)),
      .vendor_id = static_cast<uint32_t>(kVendorId.Get(record)),
      .description = {text.begin(), std::find(text.begin(), text.end(), 0)}};
}

}  // namespace

Directory::Directory(Timeline& timeline, SaClient& sa, CurrentPort& port, NameMap names)
    : sa_(sa),
      port_(port),
      names_(std::move(names)),
      load_timer_(timeline, [this] { StartLoad(); }),
      publish_timer_(timeline, [this] { Publish(); }),
      sa_changed_(sa.health_changed.Connect([this] { OnSaHealth(); })),
      port_changed_(port.changed.Connect([this](const LocalPort& before) {
        const LocalPort& now = port_.get();
        if (now.lid != before.lid || now.lmc != before.lmc || now.gid != before.gid) Reload();
      })) {
  load_timer_.Soon();
}

std::shared_ptr<const NodeMap> Directory::Snapshot() const {
  const std::lock_guard lock(mutex_);
  return snapshot_;
}

void Directory::Reload() {
  load_wanted_ = true;
  if (!loading_) load_timer_.Soon();
}

void Directory::Refresh(Guid port_guid) {
  if (refreshes_.size() >= kMaxRefreshes) return Reload();
  SaQuery query = NodeQuery(Method::kGet);
  query.Where(node_record::kPortGuid, Raw(port_guid));
  refreshes_[port_guid] =
      sa_.Send(std::move(query), {}, [this, port_guid](const absl::StatusOr<SaRecords>& records) {
        OnRefreshed(port_guid, records);
      });
}

void Directory::Remove(Guid port_guid) {
  refreshes_.erase(port_guid);
  ports_.erase(port_guid);
  Touch(port_guid);
}

void Directory::SetNames(NameMap names) {
  names_ = std::move(names);
  publish_timer_.Soon();
}

bool Directory::updating() const {
  return loading_ || load_wanted_ || !refreshes_.empty() || publish_timer_.armed();
}

void Directory::OnSaHealth() {
  // A query that went out during the silence could wait seconds for its next attempt.
  load_ = {};
  loading_ = false;
  Reload();
}

void Directory::StartLoad() {
  if (loading_ || !load_wanted_ || !sa_.health().ok()) return;
  load_wanted_ = false;
  loading_ = true;
  touched_during_load_.clear();
  load_ = sa_.Send(NodeQuery(Method::kGetTable), {},
                   [this](absl::StatusOr<SaRecords> records) { OnLoaded(std::move(records)); });
}

void Directory::OnLoaded(absl::StatusOr<SaRecords> records) {
  loading_ = false;
  load_wanted_ |= !records.ok();
  if (load_wanted_) load_timer_.After(records.ok() ? 0s : 1s);
  if (!records.ok()) return;

  std::map<Guid, Port> ports;
  for (size_t i = 0; i < records->size(); ++i) {
    if (std::optional<Port> port = ParsePort((*records)[i])) {
      const Guid guid = port->gid.guid;
      ports[guid] = *std::move(port);
    }
  }
  for (const Guid guid : touched_during_load_) {
    ports.erase(guid);
    if (const auto known = ports_.find(guid); known != ports_.end()) ports.insert(*known);
  }
  ports_ = std::move(ports);
  ever_loaded_ = true;
  Publish();
  loaded.Emit();
}

void Directory::OnRefreshed(Guid port_guid, const absl::StatusOr<SaRecords>& records) {
  refreshes_.erase(port_guid);
  if (!records.ok()) return Reload();
  std::optional<Port> port = records->empty() ? std::nullopt : ParsePort((*records)[0]);
  if (!port) return Remove(port_guid);
  const Port* holder = snapshot_ ? snapshot_->ByLid(port->lid) : nullptr;
  if (holder != nullptr && holder->gid.guid != port_guid && ports_.contains(holder->gid.guid)) {
    Reload();  // LIDs have moved.
  }
  ports_[port_guid] = *std::move(port);
  Touch(port_guid);
}

void Directory::Touch(Guid port_guid) {
  if (loading_) touched_during_load_.push_back(port_guid);
  publish_timer_.Soon();
}

void Directory::Publish() {
  publish_timer_.Cancel();
  if (!ever_loaded_) return;
  const LocalPort& local = port_.get();
  std::vector<Port> ports;
  ports.reserve(ports_.size());
  bool same = snapshot_ != nullptr && snapshot_->ports().size() == ports_.size();
  for (const auto& [guid, known] : ports_) {
    Port& port = ports.emplace_back(known);
    const auto mapped = names_.find(port.node_guid);
    port.name = Printable(mapped == names_.end() ? port.description : mapped->second);
    // Node records have neither, and a subnet manager gives all adapters the same.
    port.gid.prefix = local.gid.prefix;
    port.lmc = port.type == NodeType::kSwitch ? 0 : local.lmc;
    const Port* before = same ? snapshot_->ByPortGuid(guid) : nullptr;
    same = before != nullptr && *before == port;
  }
  if (same) return;

  std::shared_ptr<const NodeMap> other = std::make_shared<NodeMap>(std::move(ports));
  {
    const std::lock_guard lock(mutex_);
    snapshot_.swap(other);
  }
  changed.Emit(other.get(), *snapshot_);
}

}  // namespace ibfab
