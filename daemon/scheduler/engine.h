#pragma once

#include <array>
#include <map>
#include <memory>
#include <random>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "daemon/rmpp/exchange.h"
#include "daemon/scheduler/ended_transfers.h"
#include "daemon/scheduler/lane.h"
#include "daemon/scheduler/scheduler.h"

namespace ibfab {

// The scheduler's inside. engine.cc takes a transaction from Submit to the wire and to its end;
// engine_input.cc decides what each MAD that arrives means.
class Scheduler::Engine final : public Transport::Listener {
 public:
  Engine(Timeline& timeline, const SchedulerLimits& limits, uint32_t seed);

  void Attach(Transport* transport);
  uint64_t Submit(Request request, Done done);
  void Resend(Which which, const Address& sa);
  void Cancel(uint64_t id);
  void ExtendDeadline(uint64_t id, Instant deadline);
  bool OnTheWire(uint64_t id) const;
  absl::StatusOr<Connection> Claim(MgmtClass mgmt_class, uint8_t class_version, Method method,
                                   Handler handler);
  void Respond(const Address& to, const Mad& mad);

  const SchedulerLimits& limits() const { return limits_; }
  SchedulerCounters counters() const;

  void OnMad(const Address& from, const Mad& mad) override;
  void OnSendTimeout(uint32_t tid) override;

 private:
  struct Attempt;

  struct Transaction {
    Transaction(Engine& engine, uint64_t id, Request request, Done done);

    uint64_t id;
    Request request;
    Done done;
    Lane& lane;
    Timer timer;
    Attempt* attempt = nullptr;
    Instant resume_at = kNever;  // After a busy reply.
    absl::Status doom;           // A failure that waits to be told.
    int attempts = 0;
    int failed = 0;
    int detours = 0;                  // Busy replies and redirects.
    std::vector<uint32_t> late_tids;  // Its keys in late_.
  };

  // One TID on the wire. The kernel cannot cancel a send, so an attempt holds its slot until the
  // kernel lets go, even if its transaction has ended.
  struct Attempt {
    Attempt(Engine& engine, uint32_t tid, Transaction& transaction, Duration timeout);

    uint32_t tid;
    Transaction* transaction;
    Lane& lane;
    Lid lid;
    Instant sent;
    Duration timeout;
    bool kernel_waits = false;
    std::unique_ptr<rmpp::Exchange> exchange;
    Timer timer;
  };

  using ClaimKey = std::tuple<MgmtClass, uint8_t, Method>;

  Transaction* Find(uint64_t id) const;
  Attempt* FindAttempt(uint32_t tid) const;
  void Enqueue(Transaction& transaction);
  void Pump(Lane& lane);
  void Send(Transaction& transaction, Duration timeout);
  Attempt& AddAttempt(uint32_t tid, Transaction& transaction, Duration timeout);
  void EndAttempt(Attempt& attempt);
  void Abandon(Attempt& attempt);
  void RetryOrFail(Attempt& attempt, absl::Status why);
  void OnAttemptTimer(Attempt& attempt);
  void OnTransactionTimer(Transaction& transaction);
  void Doom(Transaction& transaction, absl::Status why);
  void SetTimer(Transaction& transaction);
  std::unique_ptr<Transaction> Remove(Transaction& transaction);
  void Finish(Transaction& transaction, Outcome outcome);
  Duration Jittered(Duration time);

  void OnReply(Attempt& attempt, const Address& from, const Mad& mad);
  void OnWholeReply(Attempt& attempt, Outcome outcome);
  void OnPacket(const Address& from, const Mad& mad);
  Attempt* AdoptLateReply(const Address& from, const Mad& mad);
  void BeginExchange(Attempt& attempt);
  void AfterExchangeStep(Attempt& attempt, absl::Status status);
  void FlushOutbox(const Address& to, bool last_word);

  Timeline& timeline_;
  const SchedulerLimits limits_;
  std::minstd_rand random_;
  Transport* transport_ = nullptr;
  std::array<Lane, 4> lanes_;
  uint64_t last_id_ = 0;
  uint32_t last_tid_;
  absl::flat_hash_map<uint64_t, std::unique_ptr<Transaction>> transactions_;
  absl::flat_hash_map<uint32_t, std::unique_ptr<Attempt>> attempts_;
  absl::flat_hash_map<uint32_t, Transaction*> late_;  // Timed-out TIDs that a table may yet answer.
  EndedTransfers ended_;
  rmpp::Outbox outbox_;
  std::map<ClaimKey, Signal<const Address&, const Mad&>> claims_;
  SchedulerCounters counters_;
};

}  // namespace ibfab
