// Whatever the wire does, each transaction ends once, with its own bytes or an error.

#include <gtest/gtest.h>

#include <deque>

#include "daemon/rmpp/receiver.h"
#include "tests/support/rig.h"

namespace ibfab {
namespace {

using Packet = FakeWire::Packet;

enum Kind { kSaGet, kTable, kDoubleSided, kSmp, kGmp, kWrite, kKinds };

constexpr Field kEcho = BytesAt(100, 4);
constexpr SchedulerLimits kLimits{
    .sa_requests = 5, .transfers = 2, .rmpp_window = 8, .smps = 3, .gmps = 9, .per_device = 2};

// A request's modifier is its number, from which its size and contents follow.
std::vector<uint8_t> PayloadOf(uint32_t number) {
  std::minstd_rand random(number + 1);
  random.discard(3);
  std::vector<uint8_t> bytes(random() % 2 == 0 ? random() % 30 * 200 : random() % 6000);
  for (uint8_t& byte : bytes) byte = random();
  return bytes;
}

class Trial : SchedulerRig {
 public:
  explicit Trial(uint32_t seed) : SchedulerRig(seed, kLimits), random_(seed) {
    wire.loss = std::array{0.0, 0.01, 0.1, 0.5}[seed % 4];
    wire.repeat = std::array{0.0, 0.01, 0.3}[seed % 3];
    wire.jitter = std::array<Duration, 5>{0ms, 100us, 2ms, 0ms, 40ms}[seed % 5];
    wire.reports_timeouts = seed % 7 != 0;
    wire.on_request = [this](const Packet& packet) { Serve(packet); };
  }

  void Run() {
    for (uint32_t number = 0; number < 60; ++number) {
      Submit(number);
      if (random_() % 8 == 0) Cancel(jobs_[random_() % jobs_.size()]);
      RunChecking(1ms * (random_() % 4 == 0 ? random_() % 20 : 0));
    }
    RunChecking(2h);

    for (const Job& job : jobs_) EXPECT_EQ(job.endings, job.cancelled ? 0 : 1);
    for (const auto& [number, count] : CountWrites()) EXPECT_EQ(count, 1) << number;
    EXPECT_EQ(scheduler.counters().in_flight + scheduler.counters().queued, 0);
    EXPECT_EQ(wire.kernel_waits() + wire.open_transfers(), 0);
    EXPECT_EQ(timeline.next_deadline(), kNever);
  }

 private:
  struct Job {
    Ticket ticket;
    int endings = 0;
    bool cancelled = false;
  };

  void Submit(uint32_t number) {
    const auto kind = Kind(random_() % kKinds);
    constexpr std::array kClasses = {3, 3, 3, 1, 0xa, 0xa};
    constexpr std::array kMethods = {Method::kGet, Method::kGetTable, Method::kGetMulti,
                                     Method::kGet, Method::kGet,      Method::kSet};
    const bool transfer = kind == kTable || kind == kDoubleSided;
    Request request{
        .to = {.lid = Lid(kind < kSmp ? 1 : 2 + random_() % 6)},
        .mad = Mad::Request(MgmtClass(kClasses[kind]), 1, kMethods[kind], 0x35, number),
        .retry = kind == kWrite ? Retry::kNever : (transfer ? Retry::kPatient : Retry::kQuick),
        .terms = {ClientId(random_() % 3), Priority(random_() % 3)}};
    const bool hurried = random_() % 6 == 0;
    if (hurried) request.terms.deadline = timeline.now() + 1ms * (random_() % 50);
    if (kind == kDoubleSided) request.payload = PayloadOf(number);

    Job& job = jobs_.emplace_back();
    job.ticket = scheduler.Submit(request, [=, this, &job](Outcome& outcome) {
      ++job.endings;
      EXPECT_TRUE(outcome.status.ok() || hurried || wire.loss > 0) << outcome.status;
      if (!outcome.status.ok()) return;
      EXPECT_EQ(outcome.reply.Get(Mad::kModifier), number);
      EXPECT_EQ(outcome.payload.has_value(), transfer);
      if (transfer) {
        EXPECT_EQ(*outcome.payload, PayloadOf(number));
      } else {
        EXPECT_EQ(outcome.reply.Get(kEcho), ~number);
      }
    });
  }

  static void Cancel(Job& job) {
    job.cancelled = job.endings == 0;
    job.ticket = {};
  }

  void Serve(const Packet& packet) {
    Mad mad = packet.mad;
    const uint32_t number = mad.Get(Mad::kModifier);
    if (mad.method() == Method::kGetMulti) return Receive(packet);
    if (rmpp::IsActive(mad)) return;
    if (mad.method() == Method::kGetTable) {
      return wire.AnswerWithTransfer(packet, mad, PayloadOf(number));
    }
    mad.Set(kEcho, ~number);
    wire.Answer(packet, mad);
  }

  // Sends the request's payload back once it has all of it.
  void Receive(const Packet& packet) {
    if (rmpp::TypeOf(packet.mad) != rmpp::Type::kData) return;
    rmpp::Receiver& receiver =
        receivers_.try_emplace(packet.mad.tid(), rmpp::ReceiveLimits{.window = 4}).first->second;
    const bool was_done = receiver.done();
    rmpp::Outbox acks;
    EXPECT_EQ(receiver.OnData(packet.mad, timeline.now(), acks), rmpp::Code::kNormal);
    for (const Mad& ack : acks) wire.Deliver(packet.to, ack);
    if (receiver.done() && !was_done) {
      wire.AnswerWithTransfer(packet, packet.mad, receiver.TakePayload());
    }
  }

  void RunChecking(Duration time) {
    RunUntil(
        [this] {
          CheckWindows();
          return false;
        },
        time);
  }

  void CheckWindows() const {
    int sa_gets = 0;
    int tables = 0;
    std::map<MgmtClass, int> by_class;
    std::map<std::pair<MgmtClass, Lid>, int> by_device;
    for (const auto& [tid, packet] : wire.waiting()) {
      const MgmtClass mgmt_class = packet.mad.mgmt_class();
      if (mgmt_class == MgmtClass::kSa) {
        ++(packet.mad.method() == Method::kGet ? sa_gets : tables);
        continue;
      }
      ++by_class[mgmt_class];
      ASSERT_LE((++by_device[{mgmt_class, packet.to.lid}]), kLimits.per_device);
    }
    ASSERT_LE(sa_gets, kLimits.sa_requests);
    ASSERT_LE(tables, kLimits.transfers);
    ASSERT_LE(by_class[MgmtClass::kSmp], kLimits.smps);
    ASSERT_LE(by_class[MgmtClass{0xa}], kLimits.gmps);
  }

  std::map<uint32_t, int> CountWrites() const {
    std::map<uint32_t, int> counts;
    for (const Packet& packet : wire.sent) {
      if (packet.mad.method() == Method::kSet) ++counts[packet.mad.Get(Mad::kModifier)];
      if (rmpp::IsActive(packet.mad) && rmpp::TypeOf(packet.mad) == rmpp::Type::kAck) {
        EXPECT_LE(packet.mad.Get(rmpp::kWindowLast) - packet.mad.Get(rmpp::kSegment),
                  kLimits.rmpp_window);
      }
    }
    return counts;
  }

  std::mt19937 random_;
  std::deque<Job> jobs_;
  std::map<uint32_t, rmpp::Receiver> receivers_;
};

TEST(SchedulerPropertyTest, HoldsUnderLossRepeatsReorderingAndCancellation) {
  for (uint32_t seed = 0; seed < 420 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Trial(seed).Run();
  }
}

}  // namespace
}  // namespace ibfab
