#include "daemon/paths/batch.h"

namespace ibfab {

PathEnd PathEnd::Of(const Match& match) {
  if (!match.status.ok()) return {.status = match.status};
  if (match.by_lid && match.port == nullptr) {
    return {.status = Fail(kUnknownTarget, "no port on the fabric has LID " + ToString(match.lid))};
  }
  return {.endpoint = {.gid = match.gid,
                       .lid = match.by_lid ? match.lid : Lid{},
                       .pinned = match.by_lid && match.port->lmc > 0,
                       .known = match.port != nullptr}};
}

void PathBatch::Fail(Item& item, absl::Status why) {
  --open;
  item.state = State::kFailed;
  item.error = std::move(why);
}

void PathBatch::FailOpenItems(const absl::Status& why) {
  for (Item& item : items) {
    if (item.state == State::kOpen) Fail(item, why);
  }
}

}  // namespace ibfab
