#include "daemon/umad/port_scanner.h"

#include <endian.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <infiniband/verbs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

namespace ibfab {
namespace {

// Reading a port whole costs a firmware command for each P_Key, so most polls read three values.
constexpr Duration kPollInterval = 250ms;
constexpr Duration kScanInterval = 10s;

constexpr uint32_t kSmDisabled = 1 << 10;  // In the capability mask: this device has no QP 0.

std::vector<std::string> DeviceNames() {
  std::vector<std::string> names;
  umad_device_node* list = umad_get_ca_device_list();
  for (umad_device_node* node = list; node != nullptr; node = node->next) {
    names.emplace_back(node->ca_name);
  }
  umad_free_ca_device_list(list);
  std::sort(names.begin(), names.end());
  return names;
}

// The number that a port's attribute starts with, or -1.
int64_t ReadAttribute(const LocalPort& port, const char* name) {
  const std::string path =
      absl::StrCat(SYS_INFINIBAND "/", port.device, "/ports/", port.number, "/", name);
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return -1;
  std::array<char, 32> text{};
  const bool got = read(fd, text.data(), text.size() - 1) > 0;
  close(fd);
  return got ? std::strtol(text.data(), nullptr, 0) : -1;
}

PortState StateOf(int64_t code) {
  return code >= 1 && code <= 4 ? PortState(code) : PortState::kDown;
}

FoundPort Describe(const umad_port_t& raw) {
  FoundPort found{.port = {.device = raw.ca_name,
                           .number = raw.portnum,
                           .state = StateOf(raw.state),
                           .gid = {be64toh(raw.gid_prefix), Guid{be64toh(raw.port_guid)}},
                           .lid = Lid(raw.base_lid),
                           .lmc = static_cast<uint8_t>(raw.lmc & 7),
                           .sm_lid = Lid(raw.sm_lid),
                           .sm_sl = static_cast<uint8_t>(raw.sm_sl),
                           .pkeys = {raw.pkeys, raw.pkeys + raw.pkeys_size}}};
  const absl::string_view link_layer = raw.link_layer;
  if (link_layer != "InfiniBand" && link_layer != "IB") {
    found.unusable = absl::StrCat("its link layer is ", link_layer, ", not InfiniBand");
  } else if (found.port.device.starts_with("hfi1")) {  // Its link layer reads InfiniBand.
    found.unusable = "it is an Omni-Path port";
  }
  return found;
}

}  // namespace

// A device's verbs context, if it has one.
class PortScanner::Verbs {
 public:
  Verbs(PortScanner& scanner, const std::string& name, uint64_t node_guid) : name_(name) {
    ibv_device** list = ibv_get_device_list(nullptr);
    for (ibv_device** device = list; device != nullptr && *device != nullptr; ++device) {
      if (name == ibv_get_device_name(*device) && ibv_get_device_guid(*device) == node_guid) {
        context_ = ibv_open_device(*device);
        break;
      }
    }
    if (list != nullptr) ibv_free_device_list(list);
    if (context_ == nullptr) return;
    fcntl(context_->async_fd, F_SETFL, O_NONBLOCK);
    readable_ =
        scanner.loop_.WatchReadable(context_->async_fd, [this, &scanner] { Read(scanner); });
  }

  ~Verbs() {
    readable_.reset();
    if (context_ != nullptr) ibv_close_device(context_);
  }

  bool dead() const { return context_ != nullptr && !readable_; }

  bool NeedsGrh(int port) const {
    ibv_port_attr attributes{};
    return context_ != nullptr && ibv_query_port(context_, port, &attributes) == 0 &&
           (attributes.flags & IBV_QPF_GRH_REQUIRED) != 0;
  }

 private:
  void Read(PortScanner& scanner) {
    ibv_async_event event{};
    if (ibv_get_async_event(context_, &event) != 0) {
      if (errno == EAGAIN) return;
      readable_.reset();
    } else {
      ibv_ack_async_event(&event);
      if (event.event_type == IBV_EVENT_DEVICE_FATAL) readable_.reset();
      if (event.event_type == IBV_EVENT_CLIENT_REREGISTER) {
        scanner.reregister.Emit(absl::StrCat(name_, ":", event.element.port_num));
      }
    }
    scanner.next_scan_ = {};
    scanner.timer_.Soon();
  }

  std::string name_;
  ibv_context* context_ = nullptr;
  Connection readable_;
};

PortScanner::PortScanner(EventLoop& loop)
    : loop_(loop), timer_(loop.timeline(), [this] { Poll(); }) {
  Poll();
}

PortScanner::~PortScanner() = default;

void PortScanner::Poll() {
  timer_.After(kPollInterval);
  if (loop_.timeline().now() >= next_scan_ || !LooksUnchanged()) Scan();
}

bool PortScanner::LooksUnchanged() const {
  const auto same = [](const FoundPort& found) {
    const LocalPort& port = found.port;
    return !found.unusable.empty() || (StateOf(ReadAttribute(port, "state")) == port.state &&
                                       ReadAttribute(port, "lid") == Raw(port.lid) &&
                                       ReadAttribute(port, "sm_lid") == Raw(port.sm_lid));
  };
  return DeviceNames() == devices_ && std::all_of(ports_.begin(), ports_.end(), same);
}

void PortScanner::Scan() {
  next_scan_ = loop_.timeline().now() + kScanInterval;
  devices_ = DeviceNames();
  std::erase_if(verbs_, [this](const auto& entry) {
    return entry.second->dead() ||
           !std::binary_search(devices_.begin(), devices_.end(), entry.first);
  });

  std::vector<FoundPort> ports;
  std::vector<size_t> without_qp0;
  for (const std::string& name : devices_) {
    umad_ca_t device{};
    if (umad_get_ca(name.c_str(), &device) < 0) {
      next_scan_ = loop_.timeline().now() + 1s;  // It may be half set up.
      continue;
    }
    const absl::Cleanup release = [&device] { umad_release_ca(&device); };
    for (const umad_port_t* raw : device.ports) {
      if (raw == nullptr) continue;
      FoundPort& found = ports.emplace_back(Describe(*raw));
      if (!found.unusable.empty()) continue;
      std::unique_ptr<Verbs>& verbs = verbs_[name];
      if (!verbs) verbs = std::make_unique<Verbs>(*this, name, device.node_guid);
      found.port.needs_grh = verbs->NeedsGrh(raw->portnum);
      if ((be32toh(raw->capmask) & kSmDisabled) != 0) without_qp0.push_back(ports.size() - 1);
    }
  }

  // Some adapters show QP 0 as a second device whose ports have the same GUID.
  for (const size_t index : without_qp0) {
    LocalPort& port = ports[index].port;
    for (FoundPort& other : ports) {
      if (other.port.gid.guid != port.gid.guid || other.port.device == port.device) continue;
      other.unusable = "it is the SMI side of " + port.name();
      if (!port.smi_device.empty()) continue;
      port.smi_device = other.port.device;
      port.smi_number = other.port.number;
    }
  }

  if (ports == ports_) return;
  ports_ = std::move(ports);
  changed.Emit();
}

}  // namespace ibfab
