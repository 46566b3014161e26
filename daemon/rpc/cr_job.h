#pragma once

#include <optional>
#include <vector>

#include "daemon/cr/chips.h"
#include "daemon/cr/reader.h"
#include "daemon/directory/node_wait.h"
#include "daemon/rpc/call.h"
#include "ibfab/v1/cr.pb.h"

// What the CR-space handlers share.

namespace ibfab::rpc {

// A response is sent once it has about this much in it.
inline constexpr size_t kCrMessageBytes = 256 << 10;

// A job that works on the devices that its request's targets stand for.
class CrJob : public Job {
 protected:
  using Targets = google::protobuf::RepeatedPtrField<v1::Target>;

  CrJob(UntypedCall call, Fabric& fabric, const Targets& targets)
      : call_(call), fabric_(fabric), targets_(targets) {}

  // Leads to Start() or Refuse(), now or once the node directory has loaded. Plain LIDs do not wait
  // for an SA that is away.
  void FindDevices();
  virtual void Start(std::vector<CrDevice> devices) = 0;
  virtual void Refuse(const absl::Status& why) { call_.Finish(why); }

  absl::StatusOr<std::vector<CrDevice>> DevicesIn(const NodeMap* nodes) const;

  // Claims the job's share of the fabric, for holding `dwords` at once. If false, it has refused.
  bool Reserve(size_t devices, size_t dwords);

  Terms TermsFor(size_t devices, size_t dwords) const;

  Fabric& fabric() const { return fabric_; }

 private:
  void StartWith(const NodeMap* nodes);

  UntypedCall call_;
  Fabric& fabric_;
  const Targets& targets_;
  std::optional<NodeWait> wait_;
  Connection share_;
};

absl::StatusOr<Carrier> CarrierOf(v1::CrCarrier carrier);
absl::StatusOr<CrRead> ReadOf(const google::protobuf::RepeatedPtrField<v1::CrRange>& ranges,
                              v1::CrCarrier carrier, size_t limit);

void ToProto(const CrDevice& device, v1::CrDevice& out);
void ToProto(const Chip& chip, v1::CrChip& out);

// The values from `first` on, as many as one result may have. Returns roughly the size in bytes.
size_t ToProto(const CrDevice& device, const CrReading& reading, size_t first,
               v1::CrReadResult& out);

}  // namespace ibfab::rpc
