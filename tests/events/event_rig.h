#pragma once

#include <set>
#include <string>
#include <vector>

#include "daemon/events/monitor.h"
#include "tests/support/rig.h"

namespace ibfab {

// A monitor in virtual time, on a stand-in SM that takes subscriptions and counts its SMPs.
//
// Adapters 1 to 8 hang on ports 1 to 8 of switch1 (LID 9), whose ports 21 and 22 go to ports 1 and
// 2 of switch2 (LID 10).
struct EventRig : Rig {
  struct Link {
    friend auto operator<=>(const Link&, const Link&) = default;

    int from_lid, from_port, to_lid, to_port;
  };

  // Returns with the monitor ready.
  explicit EventRig(uint32_t seed = 1, absl::Status claim_result = absl::OkStatus());

  // A Report with a new TID, about the port that started with `lid`. Send it with Deliver.
  Mad Report(Trap trap, int lid);
  void Deliver(const Mad& report);  // Lost unless subscribed.

  // The SM sends SMPs for this long.
  void Sweep(Duration time = 20ms);

  // Change the SM's records, without a sweep or a Report.
  void Unplug(int adapter);
  void Plug(int adapter);
  Port& Node(int lid);  // By the LID that it started with.

  // The events since the last call, as "type name[:port name:port flaps]".
  std::vector<std::string> NewEvents();
  const Event& Last() { return monitor->log().After(monitor->log().last() - 1); }

  std::set<Link> links;
  std::set<Gid> groups;
  int sm_lid = 1;
  uint32_t activity = 5000;
  bool subscribed = false;
  bool other_subscriber = false;  // To trap 64, from another program on the local port.
  uint16_t subscribe_status = 0;
  int subscribe_requests = 0;
  std::vector<Mad> acknowledgements;

  Routing routing;
  int disturbs = 0;
  int settles = 0;
  std::optional<EventMonitor> monitor;

 private:
  void AddTables();
  void OnOther(const FakeWire::Packet& packet);

  const std::vector<Port> all_nodes_ = nodes;
  uint64_t tid_ = 0xabcd00000000;
  uint64_t seen_ = 0;
  Connection routing_changed_;
};

}  // namespace ibfab
