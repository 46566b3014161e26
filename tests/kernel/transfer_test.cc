// The daemon's transport, scheduler and RMPP against an agent that uses the kernel's RMPP.

#include <gtest/gtest.h>

#include <future>
#include <set>
#include <thread>

#include "daemon/loop/event_loop.h"
#include "daemon/scheduler/scheduler.h"
#include "daemon/umad/umad_transport.h"
#include "tests/kernel/umad_port.h"

namespace ibfab {
namespace {

using lab::Pattern;
using lab::UmadPort;

constexpr size_t kMegabyte = 1 << 20;
constexpr size_t kWindow = 64;

// Answers with as many bytes as a request's modifier says, and keeps what the request carried.
class KernelPeer {
 public:
  // OpenSM sends its responses without a timeout. With one, the kernel adds an ACK of segment 0.
  KernelPeer(uint8_t mad_class, int timeout_ms)
      : agent_(port_.Register(mad_class, UmadPort::Rmpp::kKernel, {0x12, 0x14})),
        thread_([this, timeout_ms](const std::stop_token& stop) {
          while (!stop.stop_requested()) {
            const auto request = port_.TryReceive(/*timeout_ms=*/20);
            if (request && request->status == 0) Answer(*request, timeout_ms);
          }
        }) {}

  const UmadPort& port() const { return port_; }
  std::vector<uint8_t> last_request() {
    const std::lock_guard lock(mutex_);
    return last_request_;
  }

 private:
  void Answer(const UmadPort::Message& request, int timeout_ms) {
    lab::Mad reply = request.mad;
    const std::lock_guard lock(mutex_);
    last_request_.assign(request.bytes.begin() + lab::DataOffset(reply.mad_class()),
                         request.bytes.end());
    reply.MakeResponse(0);
    reply.bytes[26] = 0;
    port_.Send(agent_, AsTransfer(reply, Pattern(reply.modifier())), {timeout_ms, /*retries=*/3});
  }

  UmadPort port_;
  const int agent_;
  std::mutex mutex_;
  std::vector<uint8_t> last_request_;
  std::jthread thread_;
};

struct Peer {
  uint8_t mad_class;
  int timeout_ms;
  bool thorough;
};

// One byte under, at and over the ends of the first segments, of the segments around each window's
// end, and of a megabyte. The first window is one segment.
std::set<size_t> Sizes(const Peer& peer) {
  std::set<size_t> segments = {1, 2, 3};
  for (size_t half = 1; half <= (peer.thorough ? 8 : 2); ++half) {
    for (const size_t past : {0, 1, 2}) segments.insert(half * kWindow / 2 + past);
  }
  if (peer.thorough) segments.insert({8 * kWindow + 1, 16 * kWindow + 1, 64 * kWindow + 1});
  std::set<size_t> sizes = {0, 1};
  for (const size_t count : segments) {
    const size_t bytes = count * (kMadSize - lab::DataOffset(peer.mad_class));
    sizes.insert({bytes - 1, bytes, bytes + 1});
  }
  if (peer.thorough) sizes.insert(kMegabyte);
  return sizes;
}

class TransferTest : public testing::TestWithParam<Peer> {
 protected:
  void SetUp() override {
    const umad_port_t& raw = peer_.port().port();
    const LocalPort port = {.device = raw.ca_name,
                            .number = raw.portnum,
                            .gid = {be64toh(raw.gid_prefix), Guid{be64toh(raw.port_guid)}},
                            .lid = Lid(raw.base_lid),
                            .needs_grh = peer_.port().needs_grh()};
    address_ = port.AddressOf(port.lid, port.gid);
    loop_.PostAndWait([&] {
      scheduler_.emplace(loop_.timeline(), SchedulerLimits{}, /*seed=*/1);
      transport_ = UmadTransport::Open(loop_, port, scheduler_->listener(), [] {});
      if (transport_.ok()) scheduler_->Attach(transport_->get());
    });
    ASSERT_TRUE(transport_.ok()) << transport_.status();
  }

  void TearDown() override {
    loop_.PostAndWait([&] {
      scheduler_.reset();
      transport_ = absl::CancelledError();
    });
  }

  // Without a size, the request is one plain MAD.
  void Exchange(std::optional<size_t> request_size, size_t reply_size) {
    const lab::Mad head = lab::MakeMad(GetParam().mad_class, request_size ? 0x14 : 0x12, 0);
    Request request = {.to = address_, .mad = {head.bytes}, .retry = Retry::kPatient};
    request.mad.Set(Mad::kModifier, reply_size);
    if (request_size) request.payload = Pattern(*request_size);

    std::promise<Outcome> done;
    Ticket ticket;
    loop_.PostAndWait([&] {
      ticket = scheduler_->Submit(request, [&](Outcome& outcome) { done.set_value(outcome); });
    });
    const Outcome outcome = done.get_future().get();
    loop_.PostAndWait([&] { ticket = {}; });

    ASSERT_TRUE(outcome.status.ok()) << outcome.status;
    EXPECT_TRUE(outcome.payload == Pattern(reply_size));
    EXPECT_TRUE(!request_size || request.payload == peer_.last_request());
  }

  void ExchangeAllSizes(bool in_request, bool in_reply) {
    for (const size_t size : Sizes(GetParam())) {
      SCOPED_TRACE(size);
      ASSERT_NO_FATAL_FAILURE(
          Exchange(in_request ? std::optional(size) : std::nullopt, in_reply ? size : 0));
    }
    SchedulerCounters counters;
    loop_.PostAndWait([&] { counters = scheduler_->counters(); });
    EXPECT_EQ(counters.transfers_failed, 0);
    EXPECT_EQ(counters.bad_replies, 0);
  }

  KernelPeer peer_{GetParam().mad_class, GetParam().timeout_ms};
  Address address_;
  EventLoop loop_{"transfers"};
  std::optional<Scheduler> scheduler_;
  absl::StatusOr<std::unique_ptr<UmadTransport>> transport_;
};

TEST_P(TransferTest, Receives) { ExchangeAllSizes(false, true); }
TEST_P(TransferTest, Sends) { ExchangeAllSizes(true, false); }
TEST_P(TransferTest, SendsAndReceives) { ExchangeAllSizes(true, true); }

// A class of each data offset.
INSTANTIATE_TEST_SUITE_P(Classes, TransferTest,
                         testing::Values(Peer{0x03, 0, true}, Peer{0x03, 5000, false},
                                         Peer{0x06, 0, false}, Peer{0x30, 0, false}),
                         [](const testing::TestParamInfo<Peer>& info) {
                           return "Class" + std::to_string(info.param.mad_class) +
                                  (info.param.timeout_ms != 0 ? "WithTimeout" : "");
                         });

}  // namespace
}  // namespace ibfab
