#include "daemon/fabric/fabrics.h"

#include <spdlog/spdlog.h>

#include <condition_variable>
#include <map>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text.h"
#include "daemon/directory/directory.h"
#include "daemon/fabric/subnet_probe.h"
#include "daemon/umad/port_scanner.h"

namespace ibfab {
namespace {

absl::Status NoFabric(const std::vector<PortUse>& ports) {
  if (ports.empty()) {
    return Fail(kNoFabric,
                "this host has no InfiniBand device; check that the adapter's driver and ib_umad "
                "are loaded (`ibstat` should list it)");
  }
  return Fail(kNoFabric, "no InfiniBand port is usable: " +
                             absl::StrJoin(ports, "; ", [](std::string* out, const PortUse& use) {
                               absl::StrAppend(out, use.port.name(), ": ", use.skipped);
                             }));
}

}  // namespace

class Fabrics::Watcher {
 public:
  // What other threads see.
  struct View {
    std::vector<Fabric*> fabrics;
    std::vector<PortUse> ports;
    bool undecided = false;  // An active port may be on a fabric of its own.
    bool probing = true;
  };

  Watcher(std::vector<NamedFabric> named, FabricSettings settings)
      : named_(std::move(named)), settings_(std::move(settings)) {
    loop_.Post([this] {
      for (const NamedFabric& fabric : named_) AddFabric(fabric.name);
      scanner_ = std::make_unique<PortScanner>(loop_);
      connections_ = {scanner_->changed.Connect([this] { Update(); }),
                      scanner_->reregister.Connect([this](const std::string& port) {
                        for (const auto& fabric : fabrics_) fabric->OnReregister(port);
                      })};
      Update();
    });
    std::unique_lock lock(mutex);
    published_.wait_for(lock, 5s, [this] { return !view.probing; });
  }

  ~Watcher() {
    loop_.PostAndWait([this] {
      retry_.Cancel();
      probe_.reset();
      scanner_.reset();
    });
    loop_.Stop();
  }

  void Configure(FabricSettings settings) {
    loop_.PostAndWait([&] {
      settings_ = std::move(settings);
      for (const auto& fabric : fabrics_) fabric->Configure(settings_);
    });
  }

  Instant last_turn() const { return loop_.last_turn(); }

  std::mutex mutex;
  View view;

 private:
  // A port keeps its fabric while it is down, but its cable may be moved meanwhile.
  struct Place {
    Fabric* fabric = nullptr;
    bool confirmed = false;  // Since it last became active.
    std::string doubt;       // Why the last probe could not tell.
    Instant next_probe;
  };

  Fabric* AddFabric(const std::string& wanted) {
    std::string name = wanted;
    const auto taken = [&name](const auto& fabric) { return fabric->name() == name; };
    while (std::any_of(fabrics_.begin(), fabrics_.end(), taken)) name += "+";
    return fabrics_.emplace_back(std::make_unique<Fabric>(name, settings_)).get();
  }

  void Update() {
    ports_.clear();
    for (const FoundPort& found : scanner_->ports()) {
      if (found.unusable.empty()) ports_.push_back(found.port);
    }
    if (named_.empty()) PlacePorts();
    Publish();
  }

  void PlacePorts() {
    for (auto& [name, place] : places_) {
      const auto active = [&name = name](const LocalPort& p) {
        return p.active() && p.name() == name;
      };
      if (std::none_of(ports_.begin(), ports_.end(), active)) place = {.fabric = place.fabric};
    }
    for (const LocalPort& port : ports_) {
      Place& place = places_[port.name()];
      const bool only_port = places_.size() == 1 && ports_.size() == 1;
      if (only_port || (fabrics_.empty() && port.active())) {
        place = {.fabric = place.fabric ? place.fabric : AddFabric(port.name()), .confirmed = true};
      } else if (port.active() && !place.confirmed && !probe_) {
        if (place.next_probe <= loop_.timeline().now()) {
          StartProbe(port);
        } else {
          retry_.NoLaterThan(place.next_probe);
        }
      }
    }
  }

  std::vector<LocalPort> ConfirmedPorts(const Fabric* fabric) {
    std::vector<LocalPort> confirmed;
    for (const LocalPort& port : ports_) {
      const Place& place = places_[port.name()];
      if (place.fabric == fabric && place.confirmed && port.active()) confirmed.push_back(port);
    }
    return confirmed;
  }

  // Our own ports on the fabric, or if none is up, some of its switches.
  std::vector<Guid> Landmarks(Fabric& fabric) {
    std::vector<Guid> guids;
    for (const LocalPort& port : ConfirmedPorts(&fabric)) guids.push_back(port.gid.guid);
    const auto nodes = fabric.directory().Snapshot();
    if (!guids.empty() || !nodes) return guids;
    for (const Port& port : nodes->ports()) {
      if (port.type == NodeType::kSwitch && guids.size() < 8) guids.push_back(port.gid.guid);
    }
    return guids;
  }

  void StartProbe(const LocalPort& port) {
    std::vector<Guid> landmarks;
    std::vector<Fabric*> owners;
    for (const auto& fabric : fabrics_) {
      for (const Guid guid : Landmarks(*fabric)) landmarks.push_back(guid);
      owners.resize(landmarks.size(), fabric.get());
    }
    probe_ = std::make_unique<SubnetProbe>(
        loop_, port, settings_.sm_key, std::move(landmarks),
        [this, port, owners](const absl::StatusOr<std::optional<size_t>>& found) {
          probe_.reset();
          if (found.ok()) {
            Confirm(port, *found ? owners[**found] : nullptr);
          } else {
            OnNoAnswer(port, found.status());
          }
          Update();
        });
  }

  // With no `fabric`, the port is on a subnet that we do not know.
  void Confirm(const LocalPort& port, Fabric* fabric) {
    Place& place = places_[port.name()];
    if (fabric == nullptr) {
      const bool keeps_name = place.fabric != nullptr && ConfirmedPorts(place.fabric).empty();
      fabric = keeps_name ? place.fabric : AddFabric(port.name());
    }
    place = {.fabric = fabric, .confirmed = true};
  }

  // CR-space must work with the SM away, so decide without it where that is safe.
  void OnNoAnswer(const LocalPort& port, const absl::Status& why) {
    Place& place = places_[port.name()];
    const auto may_hold_port = [&](const std::unique_ptr<Fabric>& fabric) {
      const LocalPort other = fabric->status().port;
      return other.gid.prefix == port.gid.prefix && other.sm_lid == port.sm_lid &&
             (other.lid != port.lid || fabric.get() == place.fabric);
    };
    const auto candidates = std::count_if(fabrics_.begin(), fabrics_.end(), may_hold_port);
    if (candidates == 0) return Confirm(port, nullptr);
    if (place.fabric != nullptr && fabrics_.size() == 1) return Confirm(port, place.fabric);
    place.doubt = absl::StrCat("cannot tell which fabric it is on: ", why.message());
    place.next_probe = loop_.timeline().now() + 2s;
  }

  std::vector<LocalPort> PortsOf(size_t index) {
    std::vector<LocalPort> ports;
    if (named_.empty()) {
      for (const LocalPort& port : ports_) {
        const Place& place = places_[port.name()];
        if (place.fabric != fabrics_[index].get()) continue;
        ports.push_back(port);
        if (port.active() && !place.confirmed) ports.back().state = PortState::kArmed;
      }
      return ports;
    }
    for (const std::string& wanted : named_[index].ports) {
      std::copy_if(ports_.begin(), ports_.end(), std::back_inserter(ports),
                   [&](const LocalPort& p) { return p.name() == wanted || p.device == wanted; });
    }
    return ports;
  }

  std::string WhySkipped(const FoundPort& found) {
    if (!found.unusable.empty()) return found.unusable;
    if (!named_.empty()) return "it is not in the configuration";
    if (!found.port.active()) return std::string(CheckActive(found.port).message());
    const std::string& doubt = places_[found.port.name()].doubt;
    return doubt.empty() ? "finding out which fabric it is on" : doubt;
  }

  void Publish() {
    View next{.probing = probe_ != nullptr};
    std::map<std::string, std::string> fabric_of;
    for (size_t i = 0; i < fabrics_.size(); ++i) {
      std::vector<LocalPort> ports = PortsOf(i);
      for (const LocalPort& port : ports) fabric_of[port.name()] = fabrics_[i]->name();
      fabrics_[i]->OfferPorts(std::move(ports));
      next.fabrics.push_back(fabrics_[i].get());
    }
    for (const FoundPort& found : scanner_->ports()) {
      const std::string name = found.port.name();
      PortUse& use = next.ports.emplace_back(PortUse{found.port, fabric_of[name]});
      if (!use.fabric.empty()) continue;
      use.skipped = WhySkipped(found);
      use.infiniband = found.unusable.empty();
      next.undecided |= places_.contains(name) && !places_[name].doubt.empty();
      if (!probe_ && std::exchange(logged_[name], use.skipped) != use.skipped) {
        spdlog::info("not using port {}: {}", name, use.skipped);
      }
    }
    const std::lock_guard lock(mutex);
    view = std::move(next);
    published_.notify_all();
  }

  const std::vector<NamedFabric> named_;
  FabricSettings settings_;
  std::condition_variable published_;
  std::vector<std::unique_ptr<Fabric>> fabrics_;  // The named ones, in order, if there are any.
  EventLoop loop_{"ports"};
  std::unique_ptr<PortScanner> scanner_;
  std::vector<LocalPort> ports_;  // The InfiniBand ones.
  std::map<std::string, Place> places_;
  std::map<std::string, std::string> logged_;
  std::unique_ptr<SubnetProbe> probe_;
  Timer retry_{loop_.timeline(), [this] { Update(); }};
  std::vector<Connection> connections_;
};

Fabrics::Fabrics(std::vector<NamedFabric> named, FabricSettings settings)
    : watcher_(std::make_unique<Watcher>(std::move(named), std::move(settings))) {}

Fabrics::~Fabrics() = default;

absl::StatusOr<Fabric*> Fabrics::Find(absl::string_view name) const {
  const std::lock_guard lock(watcher_->mutex);
  const Watcher::View& view = watcher_->view;
  if (view.fabrics.empty()) return NoFabric(view.ports);
  if (name.empty() && view.fabrics.size() == 1 && !view.undecided) return view.fabrics[0];

  const auto named = [&view](absl::string_view wanted) {
    return std::find_if(view.fabrics.begin(), view.fabrics.end(),
                        [wanted](const Fabric* fabric) { return fabric->name() == wanted; });
  };
  if (const auto found = named(name); found != view.fabrics.end()) return *found;
  for (const PortUse& use : view.ports) {
    if (use.port.name() == name && !use.fabric.empty()) return *named(use.fabric);
  }

  const std::string choices = absl::StrJoin(
      view.fabrics, ", ", [](std::string* out, const Fabric* fabric) { *out += fabric->name(); });
  if (!name.empty()) {
    return Fail(kUnknownFabric,
                absl::StrCat("no fabric is named ", Quoted(name), "; the choices are ", choices));
  }
  return Fail(kAmbiguousFabric, absl::StrCat("this host ", view.undecided ? "may be" : "is",
                                             " on several fabrics; name one of ", choices));
}

std::vector<Fabric*> Fabrics::All() const {
  const std::lock_guard lock(watcher_->mutex);
  return watcher_->view.fabrics;
}

std::vector<PortUse> Fabrics::Ports() const {
  const std::lock_guard lock(watcher_->mutex);
  return watcher_->view.ports;
}

Instant Fabrics::OldestTurn() const {
  Instant oldest = watcher_->last_turn();
  for (const Fabric* fabric : All()) oldest = std::min(oldest, fabric->last_turn());
  return oldest;
}

void Fabrics::Configure(FabricSettings settings) { watcher_->Configure(std::move(settings)); }

}  // namespace ibfab
