#include "daemon/sa/client.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "daemon/sa/layouts.h"

namespace ibfab {
namespace {

constexpr Field kKey = BytesAt(36, 8);
constexpr Field kStride = BytesAt(44, 2);  // In units of eight bytes.
constexpr Field kMask = BytesAt(48, 8);
constexpr size_t kDataSize = kMadSize - kSaDataOffset;
constexpr uint16_t kNoRecords = 0x0300;

bool WantsTable(Method method) {
  return method >= Method::kGetTable && method <= Method::kGetMulti;
}

// With no SA running, the kernel of its host answers each Get and Set with this status.
bool MayBeFromKernel(const Mad& reply) { return reply.status() == kStatusUnsupported; }

bool EverySaSupports(const SaQuery& query) {
  constexpr uint16_t kInformInfo = 0x03;
  if (query.method == Method::kSet) return query.attribute == kInformInfo;
  return query.method == Method::kGet &&
         (query.attribute == kClassPortInfo || query.attribute == node_record::kAttribute ||
          query.attribute == path_record::kAttribute);
}

absl::Status SaError(uint16_t status) {
  constexpr std::array<absl::string_view, 8> kMeanings = {
      "it is out of resources", "the request is invalid, or needs a trusted SM_Key",
      "no record matches",      "more than one record matches",
      "a GID is invalid",       "the query needs more fields",
      "the request is denied",  "it suggests another priority"};
  const size_t code = status >> 8;
  const std::string meaning =
      code >= 1 && code <= kMeanings.size()
          ? absl::StrFormat("%s (status 0x%04x)", kMeanings[code - 1], status)
          : std::string(CheckMadStatus(status).message());
  return Fail(kSaStatus, "the SA refused: " + meaning, status);
}

absl::StatusOr<SaRecords> Decode(Method method, size_t record_size, Outcome& outcome) {
  const uint16_t status = outcome.reply.status();
  if (status == kNoRecords && (method == Method::kGet || WantsTable(method))) return SaRecords{};
  if (status != 0) return SaError(status);

  if (!WantsTable(method)) {
    const Bytes data = Bytes(outcome.reply.bytes).subspan(kSaDataOffset);
    return SaRecords{.data = {data.begin(), data.end()}, .stride = kDataSize};
  }
  if (!outcome.payload) {
    return Fail(kBadReply, "the SA sent a table without RMPP, so it may be cut short");
  }
  SaRecords records{.data = *std::move(outcome.payload), .stride = outcome.reply.Get(kStride) * 8};
  if (records.data.empty()) return records;
  // The last record may lack its padding, but nothing more.
  const size_t rest = records.stride == 0 ? 0 : records.data.size() % records.stride;
  if (records.stride < std::max<size_t>(record_size, 1) || (rest != 0 && rest < record_size)) {
    return Fail(kBadReply, absl::StrFormat("the SA sent %d bytes as records of %d, not of %d",
                                           records.data.size(), records.stride, record_size));
  }
  if (rest != 0) records.data.resize(records.data.size() - rest + records.stride);
  return records;
}

absl::Status NotAnswering(Lid sm_lid) {
  return Fail(kSaNotAnswering,
              absl::StrFormat("the SA at LID %d is not answering; check that the subnet manager is "
                              "running and has finished its first sweep",
                              Raw(sm_lid)));
}

}  // namespace

void SaQuery::Where(Field field, uint64_t value) {
  record.resize(std::max<size_t>(record.size(), field.end_byte()));
  field.Set(record, value);
  mask |= field.mask;
}

void SaQuery::Where(Field field, const Gid& gid) {
  record.resize(std::max<size_t>(record.size(), field.end_byte()));
  SetGid(field, record, gid);
  mask |= field.mask;
}

SaClient::SaClient(Timeline& timeline, Scheduler& scheduler, CurrentPort& port, SmKey key)
    : timeline_(timeline),
      scheduler_(scheduler),
      port_(port),
      key_(key),
      probe_timer_(timeline, [this] { Probe(key_); }),
      port_changed_(port.changed.Connect([this](const LocalPort& was) { OnPortChanged(was); })) {
  OnPortChanged({});
}

Ticket SaClient::Send(SaQuery query, const Terms& terms, Done done) {
  const bool own_key = query.key && *query.key != key_;
  const bool usual = EverySaSupports(query);
  auto on_outcome = [this, own_key, usual, method = query.method, record_size = query.record_size,
                     start = timeline_.now(), done = std::move(done)](Outcome& outcome) mutable {
    if (!outcome.status.ok()) return done(Explain(outcome.status, own_key));
    if (MayBeFromKernel(outcome.reply)) {
      if (health_.ok()) probe_timer_.Soon();
      const bool absent = !health_.ok() || usual;
      return done(absent ? NotAnswering(port_.get().sm_lid) : SaError(kStatusUnsupported));
    }
    const Duration took = timeline_.now() - start;
    const auto& bounds = SaLatency::kBounds;
    ++latency_.counts[std::lower_bound(bounds.begin(), bounds.end(), took) - bounds.begin()];
    latency_.sum += took;
    // Listeners hear of a recovery in a later turn, as one of them might own this query.
    if (health_.ok() && !own_key) {
      Heard();
    } else if (!health_.ok() && !own_key) {
      probe_timer_.Soon();
    }
    done(Decode(method, record_size, outcome));
  };
  return Submit(std::move(query), terms, std::move(on_outcome));
}

Ticket SaClient::Submit(SaQuery query, const Terms& terms, Scheduler::Done done) {
  Request request{.to = port_.get().SaAddress(),
                  .mad = Mad::Request(MgmtClass::kSa, kSaClassVersion, query.method,
                                      query.attribute, query.modifier),
                  .retry = query.method == Method::kGet ? Retry::kQuick : Retry::kPatient,
                  .terms = terms,
                  .follows_sa = true,
                  .stop_on_loss = query.stop_on_loss};
  request.mad.Set(kKey, static_cast<uint64_t>(query.key.value_or(key_)));
  request.mad.Set(kMask, query.mask);
  if (query.method == Method::kGetMulti) {
    request.mad.Set(kStride, (query.record.size() + 7) / 8);
    request.payload = std::move(query.record);
  } else {
    std::copy_n(query.record.begin(), std::min(query.record.size(), kDataSize),
                request.mad.bytes.begin() + kSaDataOffset);
  }
  if (query.method > Method::kGetTable && WantsTable(query.method)) {
    constexpr uint16_t kTraceRecord = 0x39;
    request.reply_attribute =
        query.method == Method::kGetMulti ? path_record::kAttribute : kTraceRecord;
  }
  // With no SM there is nowhere to send it: let it fail at once.
  if (port_.get().sm_lid == Lid{}) request.terms.deadline = timeline_.now();
  return scheduler_.Submit(std::move(request), std::move(done));
}

absl::Status SaClient::Explain(const absl::Status& failure, bool own_key) const {
  if (!Is(failure, kNoAnswer) && !Is(failure, kDeadlinePassed)) return failure;
  if (!health_.ok() && !(own_key && Is(health_, kSmKeyRejected))) return health_;
  if (Is(failure, kDeadlinePassed)) return failure;
  // A live SA is heard once a second. A query can give up before the probe does.
  if (health_.ok() && timeline_.now() - last_heard_ > 2s) return NotAnswering(port_.get().sm_lid);
  if (own_key) {
    return Fail(kSmKeyRejected,
                "the SA answers others but not this query, as it does when the SM_Key is wrong");
  }
  return Fail(kQueryIgnored,
              "the SA answers other queries but not this one; it may not support the attribute or "
              "the method");
}

void SaClient::SetKey(SmKey key) {
  if (std::exchange(key_, key) != key) Probe(key_);
}

void SaClient::OnNewSm() { scheduler_.Resend(Scheduler::Which::kAllSent, port_.get().SaAddress()); }

void SaClient::OnPortChanged(const LocalPort& before) {
  const LocalPort& port = port_.get();
  probe_ = {};
  probe_timer_.Cancel();
  if (port.state == PortState::kInit || (port.active() && port.sm_lid == Lid{})) {
    SetHealth(Fail(kNoSm, "no subnet manager has configured the port; start one on the fabric"));
  } else if (!port.active()) {
    SetHealth(Fail(kPortDown, "the local port is not active"));
  } else {
    if (!before.active() || before.sm_lid != port.sm_lid || before.gid != port.gid) {
      SetHealth(NotAnswering(port.sm_lid));
      OnNewSm();
    }
    probe_timer_.Soon();
  }
}

void SaClient::Probe(SmKey key) {
  if (Is(health_, kNoSm) || Is(health_, kPortDown)) return;
  probe_timer_.Cancel();
  probe_ = Submit({.method = Method::kGet, .attribute = kClassPortInfo, .key = key},
                  {.deadline = timeline_.now() + (health_.ok() ? 3s : 2s)},
                  [this, key](Outcome& outcome) {
                    if (Is(outcome.status, kQueueFull)) return probe_timer_.After(100ms);
                    OnProbed(key, outcome.status.ok() && !MayBeFromKernel(outcome.reply));
                  });
}

// A wrong key is met with silence. It shows when the SA answers a query without the key, and then
// still ignores one with it.
void SaClient::OnProbed(SmKey key, bool answered) {
  const bool answered_without_key = std::exchange(answered_without_key_, answered && key != key_);
  if (answered && key == key_) return Heard();
  if (answered) return Probe(key_);
  if (answered_without_key) {
    probe_timer_.After(10s);  // Each try is a line in the SM's log.
    SetHealth(Fail(kSmKeyRejected,
                   "the SA rejects the configured SM_Key; it must equal the SM's sa_key"));
    return;
  }
  const bool try_without_key = has_key() && key == key_;
  if (try_without_key) {
    Probe(SmKey{});
  } else {
    probe_timer_.After(50ms);
  }
  if (!try_without_key || !Is(health_, kSmKeyRejected)) SetHealth(NotAnswering(port_.get().sm_lid));
}

void SaClient::Heard() {
  last_heard_ = timeline_.now();
  probe_ = {};
  probe_timer_.After(1s);
  if (!health_.ok()) scheduler_.Resend(Scheduler::Which::kBackingOff, port_.get().SaAddress());
  SetHealth(absl::OkStatus());
}

void SaClient::SetHealth(absl::Status health) {
  if (health == health_) return;
  health_ = std::move(health);
  health_changed.Emit();
}

}  // namespace ibfab
