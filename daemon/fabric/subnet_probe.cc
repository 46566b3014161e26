#include "daemon/fabric/subnet_probe.h"

#include "daemon/sa/layouts.h"

namespace ibfab {

SubnetProbe::SubnetProbe(EventLoop& loop, const LocalPort& port, SmKey key,
                         std::vector<Guid> landmarks, Done done)
    : timeline_(loop.timeline()),
      landmarks_(std::move(landmarks)),
      scheduler_(timeline_, {}, /*seed=*/1),
      keeper_(loop, scheduler_, port_),
      sa_(timeline_, scheduler_, port_, key),
      finish_(timeline_,
              [this, done = std::move(done)]() mutable { std::exchange(done, nullptr)(result_); }) {
  keeper_.Offer({port});
  if (keeper_.problem().ok()) {
    Ask(0);
  } else {
    Finish(keeper_.problem());
  }
}

void SubnetProbe::Ask(size_t index) {
  if (index == landmarks_.size()) return Finish(std::nullopt);
  SaQuery query{.method = Method::kGet, .attribute = node_record::kAttribute};
  query.Where(node_record::kPortGuid, Raw(landmarks_[index]));
  ticket_ = sa_.Send(std::move(query), {.deadline = timeline_.now() + 1500ms},
                     [this, index](const absl::StatusOr<SaRecords>& records) {
                       if (!records.ok()) return Finish(records.status());
                       if (records->empty()) return Ask(index + 1);
                       Finish(index);
                     });
}

// In a later turn, because the transport is still on the stack.
void SubnetProbe::Finish(absl::StatusOr<std::optional<size_t>> result) {
  result_ = std::move(result);
  finish_.Soon();
}

}  // namespace ibfab
