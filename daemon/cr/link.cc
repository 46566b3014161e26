#include "daemon/cr/link.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "daemon/cr/codec.h"

namespace ibfab {

CrDevice CrDevice::From(Match match) {
  CrDevice device{.label = std::move(match.label),
                  .problem = match.status,
                  .lid = match.lid,
                  .by_lid = match.by_lid,
                  .gid = match.gid};
  if (match.port != nullptr) {
    device.node_guid = match.port->node_guid;
    device.name = match.port->name;
  } else if (match.status.ok() && !match.by_lid) {
    device.problem = Fail(kUnknownTarget, "no port of this fabric has that GID");
  }
  return device;
}

Ticket CrLink::Send(const CrDevice& device, const Mad& mad, Retry retry, const Terms& terms,
                    Scheduler::Done done) {
  const std::optional<Gid> gid = device.gid == Gid{} ? std::nullopt : std::optional(device.gid);
  Request request{
      .to = port_.get().AddressOf(device.lid, gid), .mad = mad, .retry = retry, .terms = terms};
  SetKey(request.mad, KeyOf(device, IsSmp(mad.mgmt_class()) ? keys_.management : keys_.vendor));
  return scheduler_.Submit(std::move(request), std::move(done));
}

absl::StatusOr<Connection> CrLink::Reserve(size_t devices, size_t dwords) {
  constexpr size_t kBytesPerDevice = 512;
  const size_t bytes = devices * kBytesPerDevice + dwords * sizeof(uint32_t);
  const size_t requests = std::min<size_t>(devices, limits().gmps) * limits().per_device;
  if (reserved_bytes_ + bytes > kMaxReservedBytes ||
      (reserved_requests_ > 0 && reserved_requests_ + requests > limits().queued / 2)) {
    return Fail(kQueueFull,
                "too many CR-space calls are under way on this fabric; try again later");
  }
  reserved_bytes_ += bytes;
  reserved_requests_ += requests;
  return Connection(this, [bytes, requests](CrLink* link) {
    link->reserved_bytes_ -= bytes;
    link->reserved_requests_ -= requests;
  });
}

DeviceKey CrLink::KeyOf(const CrDevice& device, const KeyRing& ring) const {
  Guid port_guid = device.gid.guid;
  if (port_guid == Guid{}) {
    const auto listed = keys_.guid_by_lid.find(device.lid);
    if (listed != keys_.guid_by_lid.end()) port_guid = listed->second;
  }
  for (const Guid guid : {port_guid, device.node_guid}) {
    if (const auto key = ring.by_guid.find(guid); key != ring.by_guid.end()) return key->second;
  }
  return ring.common;
}

absl::Status CheckAnswered(const Outcome& outcome) {
  if (outcome.status.ok()) return absl::OkStatus();
  if (outcome.attempts == 0) return NotSent(outcome.status);
  if (!Is(outcome.status, kNoAnswer)) return outcome.status;
  // A device drops a MAD with the wrong key without a word, so silence does not mean it is down.
  return Fail(kNoAnswer, absl::StrCat(outcome.status.message(),
                                      ": the device is down or unreachable, or wants another key"));
}

absl::Status NotSent(const absl::Status& cause) {
  return Fail(kNotSent, absl::StrCat("never sent: ", cause.message()));
}

}  // namespace ibfab
