#pragma once

#include <map>
#include <memory>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/loop/event_loop.h"
#include "daemon/mad/local_port.h"
#include "daemon/scheduler/transport.h"

namespace ibfab {

inline constexpr Reason kNoPermission{"no_permission", absl::StatusCode::kUnavailable};
inline constexpr Reason kCannotOpen{"cannot_open_device", absl::StatusCode::kUnavailable};

// A port opened through libibumad. It registers an agent for each class on first use, and always
// takes RMPP segments raw. Use on `loop` only.
class UmadTransport final : public Transport {
 public:
  // `on_lost` runs if the device goes away. Neither it nor the listener may destroy the transport.
  static absl::StatusOr<std::unique_ptr<UmadTransport>> Open(EventLoop& loop, const LocalPort& port,
                                                             Listener& listener,
                                                             EventLoop::Task on_lost);
  ~UmadTransport() override;

  absl::Status Send(const Address& to, const Mad& mad, Duration timeout) override;
  absl::Status Claim(MgmtClass mgmt_class, uint8_t class_version, Method method) override;

 private:
  struct Device {
    int fd = -1;
    Connection readable;
  };
  struct Agent {
    int fd;
    uint32_t id;
    Instant last_used;
  };
  using AgentKey = std::tuple<MgmtClass, uint8_t /*version*/, uint32_t /*OUI*/>;

  UmadTransport(EventLoop& loop, Listener& listener, EventLoop::Task on_lost);

  absl::Status OpenDevice(const std::string& name, int number, Device& device);
  int FdFor(MgmtClass mgmt_class) const;
  absl::StatusOr<Agent*> AgentFor(const Mad& mad);
  void Receive(Device& device);

  EventLoop& loop_;
  Listener& listener_;
  Timer lost_;
  Device gsi_;
  Device smi_;  // Open only if it is another device.
  std::map<AgentKey, Agent> agents_;
};

}  // namespace ibfab
