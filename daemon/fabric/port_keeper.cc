#include "daemon/fabric/port_keeper.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "daemon/sa/client.h"

namespace ibfab {

absl::Status CheckActive(const LocalPort& port) {
  if (port.active()) return absl::OkStatus();
  if (port.device.empty()) {
    return Fail(kPortDown, "none of the fabric's ports exists; compare their names with `ibstat`");
  }
  const std::string start = absl::StrCat("port ", port.name(), " is ", ToString(port.state));
  if (port.state == PortState::kGone) {
    return Fail(kPortDown, start + "; look in the kernel log for what became of the adapter");
  }
  if (port.state == PortState::kDown) {
    return Fail(kPortDown, start + "; check its cable and the switch port");
  }
  return Fail(kNoSm, start + ": no subnet manager has configured it; start one on the fabric");
}

PortKeeper::PortKeeper(EventLoop& loop, Scheduler& scheduler, CurrentPort& current)
    : loop_(loop),
      scheduler_(scheduler),
      current_(current),
      problem_(CheckActive(port_)),
      retry_(loop.timeline(), [this] { Choose(); }) {}

PortKeeper::~PortKeeper() { Close(); }

void PortKeeper::Offer(std::vector<LocalPort> ports) {
  offered_ = std::move(ports);
  Choose();
}

void PortKeeper::Choose() {
  const auto same = std::find_if(offered_.begin(), offered_.end(), [this](const LocalPort& port) {
    return port.name() == port_.name();
  });
  if (transport_ && !lost_ && same != offered_.end() && same->active()) {
    return Use(*same, absl::OkStatus());
  }

  LocalPort gone = port_;
  gone.state = PortState::kGone;
  const LocalPort* subject = same != offered_.end() ? &*same
                             : offered_.empty()     ? &gone
                                                    : offered_.data();
  absl::Status problem = CheckActive(*subject);
  if (transport_) {
    Close();
    // Those who claimed MADs must hear of the new transport, even if it is on the same port.
    if (lost_) Use(gone, CheckActive(gone));
    lost_ = false;
  }

  for (const LocalPort& port : offered_) {
    if (!port.active()) continue;
    auto opened = UmadTransport::Open(loop_, port, scheduler_.listener(), [this] {
      lost_ = true;
      retry_.Soon();
    });
    if (opened.ok()) {
      transport_ = *std::move(opened);
      scheduler_.Attach(transport_.get());
      return Use(port, absl::OkStatus());
    }
    subject = &port;
    problem = opened.status();
    retry_.After(1s);
  }
  Use(*subject, std::move(problem));
}

void PortKeeper::Use(const LocalPort& port, absl::Status problem) {
  port_ = port;
  problem_ = std::move(problem);
  LocalPort usable = port_;
  if (usable.active() && !transport_) usable.state = PortState::kDown;
  current_.Set(std::move(usable));
  changed.Emit();
}

void PortKeeper::Close() {
  scheduler_.Attach(nullptr);
  transport_.reset();
}

}  // namespace ibfab
