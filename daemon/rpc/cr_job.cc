#include "daemon/rpc/cr_job.h"

#include <algorithm>
#include <utility>

#include "daemon/fabric/fabric.h"
#include "daemon/rpc/convert.h"
#include "daemon/rpc/expand.h"

namespace ibfab::rpc {

void CrJob::FindDevices() {
  if (targets_.empty()) return Refuse(absl::InvalidArgumentError("there are no targets"));
  if (const auto nodes = fabric_.directory().Snapshot()) return StartWith(nodes.get());
  bool plain = true;
  for (const v1::Target& given : targets_) {
    const absl::StatusOr<Target> target = FromProto(given);
    if (!target.ok()) return Refuse(target.status());
    plain = plain && std::holds_alternative<Lid>(*target);
  }
  if (plain && !fabric_.sa().health().ok()) return StartWith(nullptr);
  // Even plain LIDs wait for a directory that is on its way, as it may decide their keys.
  wait_.emplace(fabric_.timeline(), fabric_.directory(), fabric_.sa(), call_.StepDeadline(),
                [this, plain](const auto& nodes) {
                  if (nodes.ok()) return StartWith(nodes->get());
                  plain ? StartWith(nullptr) : Refuse(nodes.status());
                });
}

void CrJob::StartWith(const NodeMap* nodes) {
  absl::StatusOr<std::vector<CrDevice>> devices = DevicesIn(nodes);
  devices.ok() ? Start(*std::move(devices)) : Refuse(devices.status());
}

absl::StatusOr<std::vector<CrDevice>> CrJob::DevicesIn(const NodeMap* nodes) const {
  absl::StatusOr<std::vector<Match>> matches = ExpandTargets(targets_, nodes);
  if (!matches.ok()) return matches.status();
  std::vector<CrDevice> devices;
  devices.reserve(matches->size());
  for (Match& match : *matches) devices.push_back(CrDevice::From(std::move(match)));
  return devices;
}

bool CrJob::Reserve(size_t devices, size_t dwords) {
  share_ = nullptr;
  absl::StatusOr<Connection> share = fabric_.cr_link().Reserve(devices, dwords);
  if (share.ok()) {
    share_ = *std::move(share);
  } else {
    Refuse(share.status());
  }
  return share_ != nullptr;
}

absl::StatusOr<Carrier> CarrierOf(v1::CrCarrier carrier) {
  switch (carrier) {
    case v1::CR_CARRIER_UNSPECIFIED:
    case v1::CR_CARRIER_CLASS_0A:
      return Carrier::kClass0a;
    case v1::CR_CARRIER_CLASS_09:
      return Carrier::kClass09;
    case v1::CR_CARRIER_SMP:
      return Carrier::kSmp;
    default:
      return absl::InvalidArgumentError("this daemon does not know that carrier");
  }
}

absl::StatusOr<CrRead> ReadOf(const google::protobuf::RepeatedPtrField<v1::CrRange>& ranges,
                              v1::CrCarrier carrier, size_t limit) {
  const absl::StatusOr<Carrier> chosen = CarrierOf(carrier);
  if (!chosen.ok()) return chosen.status();
  std::vector<CrRange> list;
  list.reserve(ranges.size());
  for (const v1::CrRange& range : ranges)
    list.push_back({range.address(), std::max(range.count(), 1U)});
  absl::StatusOr<std::vector<uint32_t>> addresses = ListAddresses(list, *chosen, limit);
  if (!addresses.ok()) return addresses.status();
  return CrRead{.carrier = *chosen, .addresses = *std::move(addresses)};
}

Terms CrJob::TermsFor(size_t devices, size_t dwords) const {
  const bool small = devices <= 64 && dwords <= 256;
  return {call_.client(), small ? Priority::kInteractive : Priority::kBulk, call_.deadline()};
}

void ToProto(const CrDevice& device, v1::CrDevice& out) {
  out.set_target(device.label);
  out.set_lid(Raw(device.lid));
  out.set_port_guid(Raw(device.gid.guid));
  out.set_name(device.name);
}

void ToProto(const Chip& chip, v1::CrChip& out) {
  out.set_hardware_id(static_cast<uint16_t>(chip.id));
  out.set_revision(chip.revision);
  out.set_name(std::string(chip.name()));
}

size_t ToProto(const CrDevice& device, const CrReading& reading, size_t first,
               v1::CrReadResult& out) {
  // Stock gRPC clients take messages of up to 4 MiB.
  constexpr size_t kPartDwords = 1 << 18;
  constexpr size_t kFixedBytes = 32;
  ToProto(device, *out.mutable_device());
  if (!reading.status.ok()) ibfab::ToProto(reading.status, *out.mutable_error());
  const Dwords part = Dwords(reading.values).subspan(first, kPartDwords);
  out.mutable_values()->Add(part.begin(), part.end());
  for (const uint32_t place : reading.skipped) {
    if (place >= first && place - first < part.size()) out.add_skipped(place - first);
  }
  out.set_continued(first + part.size() < reading.values.size());
  return kFixedBytes + device.label.size() + device.name.size() + reading.status.message().size() +
         part.size() * sizeof(uint32_t);
}

}  // namespace ibfab::rpc
