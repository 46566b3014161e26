#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "daemon/loop/signal.h"
#include "daemon/loop/timeline.h"
#include "daemon/scheduler/current_port.h"
#include "daemon/scheduler/scheduler.h"

namespace ibfab {

inline constexpr uint8_t kSaClassVersion = 2;
inline constexpr size_t kSaDataOffset = 56;
inline constexpr uint16_t kClassPortInfo = 0x01;

// Why the SA is silent. All have the code UNAVAILABLE, as has kPortDown.
inline constexpr Reason kNoSm{"no_sm", absl::StatusCode::kUnavailable};
inline constexpr Reason kSaNotAnswering{"sa_not_answering", absl::StatusCode::kUnavailable};
inline constexpr Reason kSmKeyRejected{"sm_key_rejected", absl::StatusCode::kUnavailable};
// The SA answers other queries, but not this one.
inline constexpr Reason kQueryIgnored{"query_ignored", absl::StatusCode::kFailedPrecondition};
// The SA answered with an error. MadStatusOf has it.
inline constexpr Reason kSaStatus{"sa_status", absl::StatusCode::kFailedPrecondition};

enum class SmKey : uint64_t {};  // A secret. 0 is untrusted.

struct SaQuery {
  // Sets a field of the record, and its bits in the mask.
  void Where(Field field, uint64_t value);
  void Where(Field field, const Gid& gid);

  // Get gives at most one record. GetTable, GetTraceTable and GetMulti give any number.
  Method method = Method::kGetTable;
  uint16_t attribute = 0;
  uint32_t modifier = 0;
  uint64_t mask = 0;
  // At most 200 bytes, except for GetMulti, which goes as a transfer and gets PathRecords.
  std::vector<uint8_t> record;
  // What the caller will read of each record. A reply with shorter ones fails with kBadReply.
  size_t record_size = 0;
  std::optional<SmKey> key;   // Instead of the daemon's.
  bool stop_on_loss = false;  // See Request.
};

// The records of a whole reply. A Get's one record is all 200 bytes of its data.
struct SaRecords {
  size_t size() const { return stride == 0 ? 0 : data.size() / stride; }
  bool empty() const { return size() == 0; }
  Bytes operator[](size_t index) const { return Bytes(data).subspan(index * stride, stride); }

  std::vector<uint8_t> data;
  size_t stride = 0;
};

// The time from submitting a query to its answer.
struct SaLatency {
  static constexpr std::array<Duration, 8> kBounds = {100us, 500us, 2ms, 10ms, 50ms, 250ms, 1s, 5s};
  std::array<uint64_t, kBounds.size() + 1> counts{};  // Not cumulative; the last is unbounded.
  Duration sum{};
};

// Asks the subnet administrator, and keeps track of whether it answers. While nothing else is heard
// from it, it is asked for its ClassPortInfo once a second.
//
// Use on the fabric's loop only.
class SaClient {
 public:
  // As Scheduler::Done. "No records" from a query is an empty result, and no error.
  using Done = absl::AnyInvocable<void(absl::StatusOr<SaRecords>)>;

  SaClient(Timeline& timeline, Scheduler& scheduler, CurrentPort& port, SmKey key);

  // A Get is retried quickly; everything else patiently, Set and Delete too.
  [[nodiscard]] Ticket Send(SaQuery query, const Terms& terms, Done done);

  // What the old SM was asked, or had begun to send, is asked again.
  void OnNewSm();

  void SetKey(SmKey key);
  bool has_key() const { return key_ != SmKey{}; }

  // OK while the SA answers, else the cause: kPortDown, kNoSm, kSaNotAnswering or kSmKeyRejected.
  const absl::Status& health() const { return health_; }
  Signal<> health_changed;

  const SaLatency& latency() const { return latency_; }

 private:
  Ticket Submit(SaQuery query, const Terms& terms, Scheduler::Done done);
  absl::Status Explain(const absl::Status& failure, bool own_key) const;
  void OnPortChanged(const LocalPort& before);
  void Probe(SmKey key);
  void OnProbed(SmKey key, bool answered);
  void Heard();
  void SetHealth(absl::Status health);

  Timeline& timeline_;
  Scheduler& scheduler_;
  CurrentPort& port_;
  SmKey key_;
  absl::Status health_;
  Instant last_heard_;
  bool answered_without_key_ = false;
  SaLatency latency_;
  Ticket probe_;
  Timer probe_timer_;
  Connection port_changed_;
};

}  // namespace ibfab
