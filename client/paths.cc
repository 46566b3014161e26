#include "client/paths.h"

#include <endian.h>

namespace ibfab {

ibv_ah_attr ToAddressHandleAttributes(const v1::PathResult& path, const SourcePort& port) {
  ibv_ah_attr attributes{};
  attributes.dlid = path.dlid();
  attributes.sl = path.sl();
  attributes.src_path_bits = path.slid() & ((1U << port.lmc) - 1);
  attributes.static_rate = path.rate_code();
  attributes.port_num = port.number;
  const bool multicast = path.dgid_prefix() >> 56 == 0xff;
  if (path.hop_limit() > 1 || multicast || port.needs_grh) {
    attributes.is_global = 1;
    attributes.grh.dgid.global.subnet_prefix = htobe64(path.dgid_prefix());
    attributes.grh.dgid.global.interface_id = htobe64(path.dgid_guid());
    attributes.grh.flow_label = path.flow_label();
    attributes.grh.sgid_index = port.gid_index;
    attributes.grh.hop_limit = std::max(path.hop_limit(), 1U);
    attributes.grh.traffic_class = path.traffic_class();
  }
  return attributes;
}

absl::Status PathMatrixReader::Read(const v1::ResolvePathMatrixResponse& response, Visit visit) {
  const auto malformed = [] { return absl::DataLossError("the daemon sent a malformed row"); };
  if (response.has_sources()) {
    sources_ = response.sources();
    destinations_ = response.destinations();
  }
  const uint32_t width = destinations_.gid_guids_size();
  if (destinations_.gid_prefixes_size() != destinations_.gid_guids_size()) return malformed();
  for (const v1::PathRow& row : response.rows()) {
    kinds_ = row.kinds();
    const bool mapped = !row.destination_of().empty();
    if (row.source() >= uint32_t(sources_.gid_guids_size()) ||
        row.dlids_size() != row.kind_of_size() ||
        (mapped && row.destination_of_size() != row.kind_of_size())) {
      return malformed();
    }
    for (int i = 0; i < row.kind_of_size(); ++i) {
      const uint32_t destination = mapped ? row.destination_of(i) : i;
      if (destination >= width || row.kind_of(i) >= uint32_t(row.kinds_size())) return malformed();
      v1::PathResult& path = kinds_[row.kind_of(i)];
      path.set_dgid_prefix(destinations_.gid_prefixes(destination));
      path.set_dgid_guid(destinations_.gid_guids(destination));
      path.set_dlid(row.dlids(i));
      visit(row.source(), destination, path);
    }
  }
  return absl::OkStatus();
}

}  // namespace ibfab
