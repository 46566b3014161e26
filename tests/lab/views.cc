#include "tests/lab/views.h"

#include <sys/stat.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/text.h"

namespace ibfab::lab {
namespace {

// libibumad looks no further.
constexpr int kUmadNumbers = 64;

std::string Colons(uint64_t value) {
  return absl::StrFormat("%04x:%04x:%04x:%04x", value >> 48, value >> 32 & 0xffff,
                         value >> 16 & 0xffff, value & 0xffff);
}

Path DeviceFolder(const Path& root, const Adapter& adapter) {
  return root / "sys/class/infiniband" / adapter.name;
}
Path MadFolder(const Path& root, const Adapter& adapter) {
  return root / absl::StrCat("sys/class/infiniband_mad/umad", adapter.umad);
}
Path Node(const Path& root, const char* kind, const Adapter& adapter) {
  return root / absl::StrCat("dev/infiniband/", kind, adapter.umad);
}

absl::Status NoAdapter(const std::string& name) {
  return absl::NotFoundError(absl::StrCat("this host has no adapter ", Quoted(name)));
}

}  // namespace

Path Views::Add(const std::string& name, std::vector<Adapter> adapters) {
  const std::lock_guard lock(mutex_);
  Path root = folder_ / name;
  const auto [view, added] = views_.emplace(name, std::move(adapters));
  if (!added) return root;
  Write(root / "sys/class/infiniband_mad/abi_version", "5");
  for (const char* own : {"run", "var/cache/ibutils"})
    std::filesystem::create_directories(root / own);
  int umad = 0;
  for (Adapter& adapter : view->second) {
    adapter.umad = umad++;
    Show(root, adapter);
  }
  return root;
}

std::vector<Adapter> Views::Adapters(const std::string& view) {
  const std::lock_guard lock(mutex_);
  return views_[view];
}

void Views::OnChange(PortId port) {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, adapters] : views_) {
    for (const Adapter& adapter : adapters) {
      if (adapter.port == port && adapter.present) {
        ShowPort(DeviceFolder(folder_ / name, adapter) / "ports/1", adapter);
      }
    }
  }
}

absl::Status Views::SetPresent(const std::string& view, const std::string& name, bool present) {
  const std::lock_guard lock(mutex_);
  Adapter* adapter = Find(view, name);
  if (adapter == nullptr) return NoAdapter(name);
  if (std::exchange(adapter->present, present) == present) return absl::OkStatus();
  const Path root = folder_ / view;
  if (present) {
    written_.clear();
    adapter->umad =
        (adapter->umad + views_[view].size()) % (kUmadNumbers - kUmadNumbers % views_[view].size());
    Show(root, *adapter);
    return absl::OkStatus();
  }
  for (const Path& path : {Node(root, "umad", *adapter), Node(root, "issm", *adapter),
                           MadFolder(root, *adapter), DeviceFolder(root, *adapter)}) {
    std::filesystem::remove_all(path);
  }
  ++shared_.ports[adapter->port].removals;
  for (size_t slot = 0; slot < kMaxOpenFiles; ++slot) {
    if (shared_.port_of_slot[slot] == adapter->port) shared_.files[slot].inbox.Ring();
  }
  return absl::OkStatus();
}

absl::Status Views::SetAccessible(const std::string& view, const std::string& name,
                                  bool accessible) {
  const std::lock_guard lock(mutex_);
  const Adapter* adapter = Find(view, name);
  if (adapter == nullptr || !adapter->present) return NoAdapter(name);
  chmod(Node(folder_ / view, "umad", *adapter).c_str(), accessible ? 0666 : 0);
  return absl::OkStatus();
}

Adapter* Views::Find(const std::string& view, const std::string& name) {
  std::vector<Adapter>& adapters = views_[view];
  const auto found = std::ranges::find(adapters, name, &Adapter::name);
  return found == adapters.end() ? nullptr : &*found;
}

void Views::Show(const Path& root, const Adapter& adapter) {
  for (const char* kind : {"umad", "issm"}) {
    Write(Node(root, kind, adapter), absl::StrCat(adapter.port));
    chmod(Node(root, kind, adapter).c_str(), 0666);
  }
  Write(MadFolder(root, adapter) / "ibdev", adapter.name);
  Write(MadFolder(root, adapter) / "port", "1");

  const Path folder = DeviceFolder(root, adapter);
  const Device& device = shared_.devices[shared_.ports[adapter.port].device];
  ShowPort(folder / "ports/1", adapter);
  Write(folder / "node_guid", Colons(device.guid));
  Write(folder / "sys_image_guid", Colons(device.guid));
  Write(folder / "node_desc", adapter.description);
  Write(folder / "hca_type", absl::StrCat("MT", device.device_id));
  Write(folder / "fw_ver", "28.39.1002");
  Write(folder / "hw_rev", "0x0");
  Write(folder / "node_type", "1: CA");  // libibumad takes the device as there once this is.
}

void Views::ShowPort(const Path& folder, const Adapter& adapter) {
  const Port& port = shared_.ports[adapter.port];
  const uint8_t state = port.state;
  Write(folder / "link_layer", adapter.ethernet ? "Ethernet" : "InfiniBand");
  Write(folder / "rate", "200 Gb/sec (4X HDR)");
  Write(folder / "lid", absl::StrFormat("0x%x", port.lid.load()));
  Write(folder / "lid_mask_count", absl::StrCat(port.lmc.load()));
  Write(folder / "sm_lid", absl::StrFormat("0x%x", port.sm_lid.load()));
  Write(folder / "sm_sl", absl::StrCat(port.sm_sl.load()));
  Write(folder / "cap_mask", absl::StrFormat("0x%08x", port.capabilities.load()));
  Write(folder / "gids/0", Colons(port.subnet_prefix) + ":" + Colons(port.guid));
  for (size_t i = 0; i < kPkeysPerPort; ++i) {
    Write(folder / absl::StrCat("pkeys/", i), absl::StrFormat("0x%04x", port.pkeys[i].load()));
  }
  constexpr const char* kStates[] = {"0: NOP", "1: DOWN", "2: INIT", "3: ARMED", "4: ACTIVE"};
  Write(folder / "phys_state", state == kDown ? "2: Polling" : "5: LinkUp");
  Write(folder / "state", kStates[state]);
}

void Views::Write(const Path& path, const std::string& value) {
  const std::string line = value + "\n";
  if (std::exchange(written_[path], line) != line) WriteFile(path, line);
}

}  // namespace ibfab::lab
