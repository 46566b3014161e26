#include "daemon/paths/path.h"

namespace ibfab {

Path Path::Parse(Bytes record) {
  using namespace path_record;
  Path path{.slid = Lid(kSlid.Get(record)), .dlid = Lid(kDlid.Get(record))};
  PathTraits& traits = path.traits;
  traits.flow_label = kFlowLabel.Get(record);
  traits.pkey = kPkey.Get(record);
  traits.sl = kSl.Get(record);
  traits.mtu = kMtu.Get(record);
  traits.rate = kRate.Get(record);
  traits.lifetime = kLifetime.Get(record);
  traits.traffic_class = kTrafficClass.Get(record);
  traits.hop_limit = kHopLimit.Get(record);
  traits.preference = kPreference.Get(record);
  traits.reversible = kReversible.Get(record) != 0;
  return path;
}

}  // namespace ibfab
