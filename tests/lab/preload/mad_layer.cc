#include "tests/lab/preload/mad_layer.h"

#include <endian.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace ibfab::lab {
namespace {

constexpr size_t kMaxUnreadMessages = 200'000;
constexpr uint32_t kMaxAckWaitMs = 2000;

bool IsValid(const ib_user_mad_reg_req2& request) {
  const uint8_t c = request.mgmt_class;
  if (request.qpn > 1 || request.rmpp_version > 1 || request.oui > 0xffffff) return false;
  if (c == 0) return request.flags == 0;  // An agent for no class in particular.
  return (c < 0x50 || c == kDirectedSmp) && request.mgmt_class_version < 0x83 &&
         (!HasOui(c) || request.oui != 0) && (IsRmppClass(c) || request.rmpp_version == 0) &&
         IsSmpClass(c) == (request.qpn == 0);
}

uint32_t OutstandingLimit(uint8_t mad_class) {
  if (mad_class == kSubnetAdministration) return kReceiveSlots / 32;
  return IsSmpClass(mad_class) || mad_class == kCommunication ? kReceiveSlots / 4 : 0;
}

uint16_t PathBits(const Port& port, uint16_t lid) { return lid & ((1U << port.lmc) - 1); }

}  // namespace

MadLayer::MadLayer(Shared& shared, int slot, PortId port, bool is_sm)
    : shared_(shared), slot_(slot), port_(port), wire_(shared, slot, port, is_sm) {}

int MadLayer::Register(ib_user_mad_reg_req2& request) {
  if ((request.flags & ~IB_USER_MAD_REG_FLAGS_CAP) != 0) {
    request.flags = IB_USER_MAD_REG_FLAGS_CAP;
    return EINVAL;
  }
  const auto agent = std::ranges::find(agents_, 0, &Agent::number);
  if (agent == agents_.end()) return ENOMEM;
  if (!IsValid(request)) return EINVAL;
  Claim claim = {request.mgmt_class, request.mgmt_class_version, request.oui, {}};
  if (request.mgmt_class != 0) claim.methods = {request.method_mask[0], request.method_mask[1]};
  const size_t id = agent - agents_.begin();
  const uint16_t number = shared_.AddAgent(slot_, id, claim);
  if (number == 0) return EINVAL;
  *agent = {.number = number,
            .qp = static_cast<uint8_t>(request.qpn),
            .rmpp_version = request.rmpp_version,
            .kernel_rmpp = request.rmpp_version == 1 && request.flags == 0,
            .limit = OutstandingLimit(request.mgmt_class)};
  request.id = id;
  return 0;
}

int MadLayer::Unregister(uint32_t id) {
  if (id >= kAgentsPerFile || agents_[id].number == 0) return EINVAL;
  shared_.files[slot_].agents[id] = 0;
  agents_[id] = {};
  std::erase_if(timers_, [&](const auto& timer) { return timer.second->header.id == id; });
  std::erase_if(pending_, [&](const auto& entry) { return entry.second.header.id == id; });
  return 0;
}

int MadLayer::Send(const ib_user_mad_hdr& header, std::span<const uint8_t> bytes,
                   Clock::time_point now) {
  now_ = now;
  const int error = Post(header, bytes);
  if (error != 0) ++shared_.counters.refused_sends;
  return error;
}

int MadLayer::Post(const ib_user_mad_hdr& header, std::span<const uint8_t> bytes) {
  if (bytes.size() < kRmppHeaderEnd || header.id >= kAgentsPerFile) return EINVAL;
  const Agent& agent = agents_[header.id];
  if (agent.number == 0) return EIO;
  const Port& port = shared_.ports[port_];
  Pending send = {
      .header = header,
      .packet = {.source = port_,
                 .slid = static_cast<uint16_t>(port.lid | PathBits(port, header.path_bits)),
                 .dlid = be16toh(header.lid),
                 .pkey_index = header.pkey_index,
                 .sl = header.sl,
                 .has_grh = header.grh_present != 0},
      .retries_left = header.retries};
  Mad& mad = send.packet.mad;
  std::memcpy(mad.bytes.data(), bytes.data(), std::min(bytes.size(), kMadBytes));

  const bool active = mad.is_rmpp();
  const bool segmented = active && agent.kernel_rmpp;
  if (bytes.size() < DataOffset(mad.mad_class()) || (bytes.size() > kMadBytes && !segmented) ||
      (agent.rmpp_version != 0 && !IsRmppClass(mad.mad_class()))) {
    return EINVAL;
  }
  if (agent.kernel_rmpp) std::fill(&mad.bytes[kMadHeaderBytes], &mad.bytes[kRmppHeaderEnd], 0);
  if (!mad.is_response()) mad.Set<uint32_t>(8, agent.number);
  if ((segmented || !active) && IsDuplicate(send.packet)) return EINVAL;

  if (!segmented && header.timeout_ms == 0) {
    PutOnWire(send);
    return 0;
  }
  if (segmented) send.rmpp.Start(bytes, receiver_.OpeningWindow(agent.number, send.packet));
  send.limited = agent.limit != 0 && header.timeout_ms != 0 && (!active || agent.rmpp_version == 0);
  const uint64_t tid = mad.tid();
  Admit(pending_.emplace(tid, std::move(send))->second);
  return 0;
}

bool MadLayer::IsDuplicate(const Packet& packet) const {
  const auto [begin, end] = pending_.equal_range(packet.mad.tid());
  return std::any_of(begin, end, [&](const auto& entry) {
    const Packet& other = entry.second.packet;
    return other.mad.mad_class() == packet.mad.mad_class() &&
           other.mad.is_response() == packet.mad.is_response() &&
           (!packet.mad.is_response() || other.dlid == packet.dlid);
  });
}

// Sends now, or once the agent has fewer requests outstanding. The timer starts only then.
void MadLayer::Admit(Pending& pending) {
  Agent& agent = agents_[pending.header.id];
  if (pending.limited && agent.outstanding >= agent.limit) {
    if (pending.packet.mad.mad_class() == kSubnetAdministration) ++shared_.counters.sa_backlogged;
    agent.backlog.push_back(&pending);
    return;
  }
  if (pending.limited) ++agent.outstanding;
  Transmit(pending);
}

void MadLayer::Transmit(Pending& pending) {
  const uint32_t timeout = pending.header.timeout_ms;
  if (pending.rmpp.segments == 0) {
    PutOnWire(pending);
    return StartTimer(pending, timeout);
  }
  do {
    pending.rmpp.FillNextSegment(pending.packet.mad);
    PutOnWire(pending);
  } while (pending.rmpp.window_open());
  StartTimer(pending, timeout == 0 ? kMaxAckWaitMs : std::min(timeout, kMaxAckWaitMs));
}

// A MAD on the wrong queue pair, at either end, is dropped where it arrives.
void MadLayer::PutOnWire(const Pending& pending) {
  const uint32_t qp = pending.packet.mad.is_smp() ? 0 : 1;
  if (agents_[pending.header.id].qp == qp && be32toh(pending.header.qpn) == qp) {
    wire_.Send(pending.packet, now_);
  }
}

void MadLayer::StartTimer(Pending& pending, uint32_t milliseconds) {
  if (pending.timer) timers_.erase(*pending.timer);
  pending.timer =
      timers_.emplace_hint(timers_.end(), now_ + std::chrono::milliseconds(milliseconds), &pending);
}

// Stops the timer and gives the send's place to the oldest in the backlog.
void MadLayer::Suspend(Pending& pending) {
  Agent& agent = agents_[pending.header.id];
  if (!pending.timer) {
    agent.backlog.remove(&pending);
    return;
  }
  timers_.erase(*pending.timer);
  pending.timer.reset();
  if (!pending.limited) return;
  --agent.outstanding;
  if (agent.backlog.empty()) return;
  Pending& next = *agent.backlog.front();
  agent.backlog.pop_front();
  Admit(next);
}

void MadLayer::Finish(Pending& pending) {
  Suspend(pending);
  const auto [begin, end] = pending_.equal_range(pending.packet.mad.tid());
  pending_.erase(std::find_if(begin, end, [&](auto& entry) { return &entry.second == &pending; }));
}

void MadLayer::OnTimer(Pending& pending) {
  // A request that RMPP has delivered whole is not sent again.
  const bool delivered = pending.rmpp.segments != 0 && pending.rmpp.finished();
  if (pending.retries_left > 0 && !delivered) {
    --pending.retries_left;
    pending.rmpp.sent = pending.rmpp.acknowledged;
    Suspend(pending);
    return Admit(pending);
  }
  if (!pending.packet.mad.is_response()) ++shared_.counters.timeouts;
  const auto& bytes = pending.packet.mad.bytes;
  messages_.push_back({pending.header, {bytes.begin(), bytes.begin() + kMadHeaderBytes}});
  messages_.back().header.status = ETIMEDOUT;
  Finish(pending);
}

void MadLayer::Advance(Clock::time_point now) {
  now_ = now;
  for (const Packet& packet : wire_.Receive(now)) OnPacket(packet);
  while (!timers_.empty() && timers_.begin()->first <= now) OnTimer(*timers_.begin()->second);
  for (const Packet& first : receiver_.Expire(now)) {
    Reply(first, MakeAbort(first.mad, kTotalTimeTooLong));
  }
}

Clock::time_point MadLayer::deadline() const {
  return std::min({wire_.deadline(), receiver_.deadline(),
                   timers_.empty() ? Clock::time_point::max() : timers_.begin()->first});
}

void MadLayer::OnPacket(const Packet& packet) {
  const auto agent = std::ranges::find(agents_, packet.agent, &Agent::number);
  if (agent == agents_.end()) return;
  const uint32_t id = agent - agents_.begin();
  if (agent->kernel_rmpp && packet.mad.is_rmpp()) return OnRmpp(id, packet);
  OnMessage(id, packet, {packet.mad.bytes.begin(), packet.mad.bytes.end()});
}

void MadLayer::OnRmpp(uint32_t id, const Packet& packet) {
  const Mad& mad = packet.mad;
  const RmppStatus fault = CheckRmppHeader(mad);
  if (fault != kNormal) Reply(packet, MakeAbort(mad, fault));
  if (mad.rmpp_type() == kData && fault != kUnsupportedVersion) {
    if (fault != kNormal) return;
    RmppReceiver::Step step = receiver_.OnData(packet, now_);
    if (step.ack) Reply(packet, *step.ack);
    if (step.message) OnMessage(id, packet, std::move(*step.message));
    return;
  }
  Pending* pending = FindPending(id, packet);
  if (fault != kNormal || mad.rmpp_type() != kAck) {
    if (pending != nullptr && !pending->rmpp.finished()) Finish(*pending);  // With no event.
  } else if (pending != nullptr) {
    OnAck(*pending, packet);
  } else if (mad.segment() == 0) {
    receiver_.OnTurnaroundAck(packet);
  }
}

void MadLayer::OnAck(Pending& pending, const Packet& packet) {
  RmppSender& rmpp = pending.rmpp;
  const uint32_t segment = packet.mad.segment();
  const uint32_t window_last = packet.mad.length_or_window();
  if (rmpp.finished()) return Reply(packet, MakeTurnaroundAck(packet.mad));
  if (segment > rmpp.segments || segment > rmpp.window_last) {
    Finish(pending);
    return Reply(packet, MakeAbort(packet.mad, kSegmentTooBig));
  }
  if (window_last < rmpp.window_last || segment < rmpp.acknowledged) return;
  if (segment > rmpp.acknowledged) pending.retries_left = pending.header.retries;
  rmpp.acknowledged = segment;
  rmpp.window_last = window_last;
  if (!rmpp.finished()) {
    if (rmpp.window_open()) Transmit(pending);
  } else if (pending.header.timeout_ms == 0) {
    Finish(pending);
  } else {
    StartTimer(pending, pending.header.timeout_ms);
    Reply(packet, MakeTurnaroundAck(packet.mad));
  }
}

void MadLayer::OnMessage(uint32_t id, const Packet& packet, std::vector<uint8_t> bytes) {
  if (packet.mad.is_response()) {
    if (Pending* pending = FindPending(id, packet)) {
      Finish(*pending);
    } else if (agents_[id].kernel_rmpp || !packet.mad.is_rmpp()) {
      ++shared_.counters.unmatched_replies;
      return;
    }
  }
  if (messages_.size() >= kMaxUnreadMessages) return;
  ib_user_mad_hdr header = {
      .id = id,
      .qpn = htobe32(agents_[id].qp),
      .lid = htobe16(packet.slid),
      .sl = packet.sl,
      .path_bits = static_cast<uint8_t>(PathBits(shared_.ports[port_], packet.dlid)),
      .pkey_index = packet.pkey_index};
  if (packet.has_grh) {
    const Port& sender = shared_.ports[packet.source];
    const uint64_t gid[] = {htobe64(sender.subnet_prefix), htobe64(sender.guid)};
    header.grh_present = 1;
    header.hop_limit = 0xff;
    std::memcpy(header.gid, gid, sizeof(gid));
  }
  messages_.push_back({header, std::move(bytes)});
}

// Neither the attribute nor the LID that a response comes from is checked.
MadLayer::Pending* MadLayer::FindPending(uint32_t id, const Packet& received) {
  const Port& port = shared_.ports[port_];
  const auto [begin, end] = pending_.equal_range(received.mad.tid());
  const auto found = std::find_if(begin, end, [&](const auto& entry) {
    const Packet& sent = entry.second.packet;
    if (entry.second.header.id != id || sent.mad.mad_class() != received.mad.mad_class()) {
      return false;
    }
    if (sent.mad.mad_class() == kDirectedSmp) return true;
    if (sent.mad.is_response() == received.mad.is_response() || sent.has_grh != received.has_grh) {
      return false;
    }
    return sent.mad.is_response() ? sent.dlid == received.slid
                                  : PathBits(port, sent.slid) == PathBits(port, received.dlid);
  });
  return found == end ? nullptr : &found->second;
}

void MadLayer::Reply(const Packet& received, const Mad& mad) {
  wire_.Send(ReplyTo(received, port_, mad), now_);
}

}  // namespace ibfab::lab
