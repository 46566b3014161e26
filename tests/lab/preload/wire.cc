#include "tests/lab/preload/wire.h"

#include <optional>

#include "tests/lab/preload/chip.h"

namespace ibfab::lab {
namespace {

constexpr uint16_t kFullMember = 0x8000;
constexpr uint16_t kPathRecord = 0x35;

// A reordered packet is held back by up to this long, so that later ones overtake it.
constexpr double kMaxReorderMs = 2;

Clock::duration Milliseconds(double count) {
  return Clock::duration(static_cast<Clock::rep>(count * 1e6));
}

// Where the receiver has the sender's partition. Two limited members do not reach each other.
std::optional<uint16_t> MatchPkey(const Port& sender, uint16_t index, const Port& receiver) {
  const uint16_t sent = index < kPkeysPerPort ? sender.pkeys[index].load() : 0;
  if ((sent & ~kFullMember) == 0) return std::nullopt;
  for (size_t i = 0; i < kPkeysPerPort; ++i) {
    const uint16_t held = receiver.pkeys[i];
    if (((held ^ sent) & ~kFullMember) == 0 && ((held | sent) & kFullMember) != 0) return i;
  }
  return std::nullopt;
}

}  // namespace

Wire::Wire(Shared& shared, int slot, PortId port, bool is_sm)
    : shared_(shared),
      inbox_(shared.files[slot].inbox),
      port_(port),
      is_sm_(is_sm),
      random_(shared.faults.seed++) {}

void Wire::Send(Packet packet, Clock::time_point now) {
  if (packet.mad.is_response() && packet.mad.agent_number() == kProbeAgent) {
    ++shared_.fabrics[shared_.ports[port_].fabric].probe_answers;
    return;
  }
  packet.spared = is_sm_ && packet.mad.is_smp();
  Count(packet);
  Travel(packet, Leg::kOutbound, now, now);
}

const std::deque<Packet>& Wire::Receive(Clock::time_point now) {
  arrived_.clear();
  Packet packet;
  for (uint32_t i = 0; i < kReceiveSlots && inbox_.Pop(&packet); ++i) {
    if (packet.from_simulator && !is_sm_) {
      Travel(packet, Leg::kInbound, now, now);
    } else {
      arrived_.push_back(packet);
    }
  }
  while (!late_.empty() && late_.begin()->first <= now) {
    const auto due = late_.extract(late_.begin());
    if (due.mapped().leg == Leg::kOutbound) {
      Route(due.mapped().packet, now);
    } else if (arrived_.size() < kReceiveSlots) {
      arrived_.push_back(due.mapped().packet);
    } else {
      ++shared_.counters.overruns;
    }
  }
  return arrived_;
}

Clock::time_point Wire::deadline() const {
  return late_.empty() ? Clock::time_point::max() : late_.begin()->first;
}

void Wire::Count(const Packet& packet) {
  const Mad& mad = packet.mad;
  Counters& counters = shared_.counters;
  if (IsForChip(mad)) {
    if ((mad.attribute() & 0xff) == 0x50) {
      ++(mad.method() == kSet ? counters.cr_writes : counters.cr_reads);
    } else if (mad.attribute() == 0x17) {
      ++counters.general_info;
    }
    return;
  }
  if (mad.is_smp() && !packet.spared) ++counters.smps;
  if (mad.is_rmpp()) {
    if (mad.rmpp_type() == kData) ++counters.rmpp_segments;
    if (mad.rmpp_type() == kAck) ++counters.rmpp_acks;
    if (mad.rmpp_type() == kStop) ++counters.rmpp_stops;
    if (mad.rmpp_type() == kAbort) ++counters.rmpp_aborts;
  }
  if (mad.mad_class() != kSubnetAdministration || !mad.starts_message()) return;
  if (mad.method() == kReport) {
    const size_t trap = mad.Get<uint16_t>(kSaData + 4) % counters.reports.size();
    counters.last_report_unix_ns[trap] =
        std::chrono::system_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
    ++counters.reports[trap];
  } else if (mad.method() == (kReport | kResponseBit)) {
    ++counters.report_responses;
  } else if (mad.method() < counters.sa_requests.size()) {
    ++counters.sa_requests[mad.method()][mad.attribute() & 0xff];
  }
}

bool Wire::Happens(double percent) {
  return percent > 0 && std::uniform_real_distribution<>(0, 100)(random_) < percent;
}

void Wire::Travel(const Packet& packet, Leg leg, Clock::time_point start, Clock::time_point now) {
  if (packet.spared) return Route(packet, now);
  const Faults& faults = shared_.faults;
  const Mad& mad = packet.mad;
  const bool is_sa = mad.mad_class() == kSubnetAdministration;
  if (Happens(faults.loss) || (is_sa && Happens(faults.sa_loss)) ||
      (is_sa && mad.method() == kReport && Happens(faults.report_loss))) {
    ++shared_.counters.lost;
    return;
  }
  start += Milliseconds(faults.delay_ms);
  if (is_sa && is_sm_ && mad.is_response() && mad.starts_message()) {
    start += Milliseconds(faults.sa_delay_ms);
  }
  const int copies = Happens(faults.repeat) ? 2 : 1;
  if (copies == 2) ++shared_.counters.repeated;
  for (int copy = 0; copy < copies; ++copy) {
    Clock::time_point due = start;
    if (Happens(faults.reorder)) {
      ++shared_.counters.reordered;
      due += Milliseconds(std::uniform_real_distribution<>(0, kMaxReorderMs)(random_));
    }
    if (leg == Leg::kOutbound && due <= now) {
      Route(packet, now);
    } else {
      late_.emplace_hint(late_.end(), due, Late{leg, packet});
    }
  }
}

void Wire::Route(Packet packet, Clock::time_point now) {
  const Mad& mad = packet.mad;
  const Port& port = shared_.ports[port_];
  if (mad.bytes[0] != 1) return;  // Receivers drop an unknown base version.
  const bool for_chip = IsForChip(mad);
  if (mad.mad_class() == kDirectedSmp || (mad.is_smp() && !for_chip) ||
      mad.mad_class() == kPerformance) {
    if (!shared_.fabrics[port.fabric].simulator.Push(packet)) ++shared_.counters.overruns;
    return;
  }
  const PortId destination = shared_.Reach(port_, packet.dlid);
  if (destination == kNoPort) return;
  Packet received = packet;
  if (!mad.is_smp()) {
    const auto index = MatchPkey(port, packet.pkey_index, shared_.ports[destination]);
    if (!index) return;
    received.pkey_index = *index;
  }
  Mad reply = mad;
  if (for_chip) {
    Chip chip(shared_, destination);
    if (!chip.Answer(reply)) return;
    const Clock::duration one_way = Milliseconds(shared_.faults.cr_round_trip_us / 2000);
    Answer(packet, reply, chip.Serve(now + one_way) + one_way);
  } else if (const uint16_t status = SaRefusal(mad); status != 0) {
    reply.MakeResponse(status);
    Answer(packet, reply, now);
  } else if (!shared_.Deliver(destination, received)) {
    if (mad.is_response()) ++shared_.counters.unmatched_replies;
    if (!mad.is_get_or_set()) return;
    reply.MakeResponse(kUnsupported);  // As the far kernel does when no agent claims it.
    Answer(packet, reply, now);
  }
}

void Wire::Answer(const Packet& request, const Mad& reply, Clock::time_point when) {
  Packet packet = ReplyTo(request, shared_.Reach(port_, request.dlid), reply);
  packet.agent = reply.agent_number();
  Travel(packet, Leg::kInbound, when, when);
}

// OpenSM is never busy and refuses no table, but other SAs are and do.
uint16_t Wire::SaRefusal(const Mad& request) {
  if (is_sm_ || request.mad_class() != kSubnetAdministration || request.is_response() ||
      request.is_rmpp()) {
    return 0;
  }
  if (Happens(shared_.faults.sa_busy)) return kBusy;
  const bool path_table = request.method() == kGetTable && request.attribute() == kPathRecord;
  return path_table && Happens(shared_.faults.table_refusal) ? kNoResources : 0;
}

}  // namespace ibfab::lab
