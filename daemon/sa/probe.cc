#include "daemon/sa/probe.h"

#include <algorithm>

#include "daemon/sa/layouts.h"

namespace ibfab {
namespace {

// Enough that a loss of one packet in a hundred hardly ever goes unseen.
constexpr int kQueries = 500;

}  // namespace

SaProbe::SaProbe(Timeline& timeline, Scheduler& scheduler, SaClient& sa, const LocalPort& port,
                 const Terms& terms, Done done)
    : timeline_(timeline),
      scheduler_(scheduler),
      sa_(sa),
      port_(port),
      terms_(terms),
      enough_(timeline.now() + 1s),
      done_(std::move(done)) {
  for (Ticket& ticket : tickets_) Ask(ticket);
}

void SaProbe::Ask(Ticket& ticket) {
  ticket = scheduler_.Submit(
      {.to = port_.SaAddress(),
       .mad = Mad::Request(MgmtClass::kSa, kSaClassVersion, Method::kGet, kClassPortInfo),
       .retry = Retry::kNever,
       .terms = terms_},
      [this, &ticket, sent = timeline_.now()](const Outcome& outcome) {
        OnOutcome(ticket, sent, outcome);
      });
}

void SaProbe::OnOutcome(Ticket& ticket, Instant sent, const Outcome& outcome) {
  ++quality_.asked;
  if (!outcome.status.ok()) {
    ++quality_.lost;
  } else if ((outcome.reply.status() & kStatusBusy) != 0) {
    ++quality_.busy;
  } else {
    round_trips_.insert(std::ranges::upper_bound(round_trips_, timeline_.now() - sent),
                        timeline_.now() - sent);
    quality_.median_round_trip = round_trips_[round_trips_.size() / 2];
  }
  if (quality_.lost + quality_.busy > 0) {
    tickets_ = {};
    return std::exchange(done_, nullptr)(SaQuality(quality_));
  }
  const bool more = quality_.asked + std::ssize(tickets_) <= kQueries;
  if (more && timeline_.now() < enough_) return Ask(ticket);
  // A lost query shows only when its time is up.
  ticket = {};
  if (std::ranges::none_of(tickets_, &Ticket::on_the_wire)) AskForTable();
}

void SaProbe::AskForTable() {
  SaQuery query{.attribute = path_record::kAttribute, .record_size = path_record::kSize};
  query.Where(path_record::kSgid, port_.gid);
  query.Where(path_record::kNumbPath, 1);
  tickets_ = {};
  tickets_[0] = sa_.Send(std::move(query), terms_, [this](const absl::StatusOr<SaRecords>& table) {
    quality_.table = table.status();
    std::exchange(done_, nullptr)(SaQuality(quality_));
  });
}

}  // namespace ibfab
