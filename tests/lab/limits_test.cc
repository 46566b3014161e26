// What the lab does as Linux and hardware do, but tests/kernel cannot show on its kernel: flow
// control, overruns, devices that go away, and the timing of the wire.

#include <gtest/gtest.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "tests/kernel/umad_port.h"
#include "tests/lab/preload/shared.h"

namespace ibfab::lab {
namespace {

using namespace std::chrono_literals;
using Rmpp = UmadPort::Rmpp;

constexpr uint8_t kSa = kSubnetAdministration;
constexpr uint16_t kSmLid = 2;
constexpr int kLong = UmadPort::kPatienceMs;

void Control(const std::string& command) {
  ASSERT_EQ(std::system(("ibfab-lab " + command).c_str()), 0);
}

const Counters& counters() {
  static const Shared* const shared = Shared::Attach(std::getenv(kFolderVariable));
  return shared->counters;
}

Mad CrMad(uint8_t mad_class, uint8_t method, uint32_t tid, uint32_t modifier) {
  Mad mad = MakeMad(mad_class, method, tid);
  mad.Set<uint16_t>(16, 0x50);
  mad.Set<uint32_t>(20, modifier);
  return mad;
}

class LimitsTest : public testing::Test {
 protected:
  void SetUp() override {
    Control("faults --clear");
    Control("counters --reset >/dev/null");
  }

  UmadPort port_;
};

TEST_F(LimitsTest, HoldsAnAgentToSixteenSaRequestsAndTimesTheNextOnceItLeaves) {
  UmadPort server;
  const int answerer = server.Register(kSa, Rmpp::kUser, {kGet});
  const int asker = port_.Register(kSa, Rmpp::kUser);
  for (int tid = 1; tid <= 17; ++tid) {
    ASSERT_EQ(port_.Send(asker, MakeMad(kSa, kGet, tid), {tid == 17 ? 1 : kLong}), 0);
  }
  Mad request;
  for (int i = 0; i < 16; ++i) request = server.Receive().mad;
  EXPECT_FALSE(port_.TryReceive(50));
  EXPECT_FALSE(server.TryReceive(0));
  request.MakeResponse(0);
  server.Send(answerer, request, {});
  EXPECT_EQ(port_.Receive().status, 0);
  EXPECT_EQ(server.Receive().mad.tid() & 0xff, 17);
  EXPECT_EQ(port_.Receive().status, ETIMEDOUT);
}

TEST_F(LimitsTest, LosesWhatOverrunsTheReceiveSlotsAndFreesTheMethodsOfTheDead) {
  const pid_t child = fork();
  if (child == 0) {
    UmadPort frozen;
    frozen.Register(kSa, Rmpp::kUser, {kReport});
    raise(SIGSTOP);
  }
  waitpid(child, nullptr, WUNTRACED);
  const int agent = port_.Register(kSa, Rmpp::kUser);
  for (int tid = 0; tid < 600; ++tid) port_.Send(agent, MakeMad(kSa, kReport, tid), {});
  EXPECT_EQ(counters().overruns, 600 - 512);
  EXPECT_EQ(port_.Register(kSa, Rmpp::kUser, {kReport}), -EINVAL);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  EXPECT_GE(port_.Register(kSa, Rmpp::kUser, {kReport}), 0);
}

TEST_F(LimitsTest, ARemovedDeviceFailsItsFilesForGood) {
  const int agent = port_.Register(kSa, Rmpp::kUser);
  Control("adapter remove");
  pollfd file = {port_.fd(), POLLIN};
  EXPECT_EQ(poll(&file, 1, kLong), 1);
  EXPECT_EQ(file.revents, POLLERR);
  EXPECT_LT(UmadPort().fd(), 0);
  Control("adapter restore");
  EXPECT_FALSE(port_.TryReceive(0));
  EXPECT_EQ(errno, EIO);
  EXPECT_EQ(port_.Send(agent, MakeMad(kSa, kGet, 1), {}), EIO);
  EXPECT_EQ(port_.Register(kSa, Rmpp::kUser), -EPIPE);
  EXPECT_GE(UmadPort().Register(kSa, Rmpp::kUser), 0);
}

TEST_F(LimitsTest, ADeniedNodeDoesNotOpen) {
  Control("adapter deny");
  EXPECT_EQ(umad_open_port("mlx5_0", 1), -EIO);
  EXPECT_EQ(errno, EACCES);
  Control("adapter allow");
  EXPECT_GE(UmadPort().fd(), 0);
}

TEST_F(LimitsTest, ADeviceServesOneMadAtATime) {
  Control("faults --cr-service-us 10000");
  const int agent = port_.Register(kIbisVendor, Rmpp::kNone);
  const auto start = Clock::now();
  for (int tid = 0; tid < 5; ++tid) {
    port_.Send(agent, CrMad(kIbisVendor, kGet, tid, 0x0f010014), {.timeout_ms = kLong, .lid = 3});
  }
  for (int i = 0; i < 5; ++i) EXPECT_EQ(port_.Receive().mad.Get<uint16_t>(34), 0x218);
  EXPECT_GE(Clock::now() - start, 50ms);
}

TEST_F(LimitsTest, ADeviceRefusesWhatDoesNotFitAMad) {
  const int agent = port_.Register(kMellanoxVendor, Rmpp::kNone);
  const auto status = [&](uint32_t modifier) {
    port_.Send(agent, CrMad(kMellanoxVendor, kGet, 1, modifier), {.timeout_ms = kLong, .lid = 3});
    return port_.Receive().mad.Get<uint16_t>(4);
  };
  EXPECT_EQ(status(56 << 16), 0);
  EXPECT_EQ(status(57 << 16), kInvalidField);
  EXPECT_EQ(status(2 << 22 | 18 << 16), 0);
  EXPECT_EQ(status(2 << 22 | 19 << 16), kInvalidField);
  EXPECT_EQ(status(1 << 16 | 2), kInvalidField);
}

TEST_F(LimitsTest, ARepeatedWriteIsAppliedTwice) {
  Control("faults --repeat 100");
  const int agent = port_.Register(kMellanoxVendor, Rmpp::kNone);
  port_.Send(agent, CrMad(kMellanoxVendor, kSet, 1, 1 << 16), {.timeout_ms = kLong, .lid = 3});
  port_.Receive();
  EXPECT_EQ(counters().cr_writes, 1);
  EXPECT_EQ(counters().cr_dwords_written, 2);
}

TEST_F(LimitsTest, TheSaCanBeLateBusyOrRefuseTables) {
  const int agent = port_.Register(kSa, Rmpp::kKernel);
  int tid = 0;
  const auto status = [&](const std::string& faults) {
    Control("faults --clear " + faults);
    port_.Send(agent, MakeMad(kSa, kGetTable, ++tid), {.timeout_ms = kLong, .lid = kSmLid});
    return port_.Receive().mad.Get<uint16_t>(4);
  };
  EXPECT_EQ(status("--sa-busy 100"), kBusy);
  EXPECT_EQ(status("--table-refusal 100"), kNoResources);
  const auto start = Clock::now();
  EXPECT_EQ(status("--sa-delay-ms 300"), 0);
  EXPECT_GE(Clock::now() - start, 300ms);
}

TEST_F(LimitsTest, ReportsCanBeLostAlone) {
  Control("faults --report-loss 100");
  const int agent = port_.Register(kSa, Rmpp::kUser, {kReport, kGet});
  port_.Send(agent, MakeMad(kSa, kReport, 1), {});
  port_.Send(agent, MakeMad(kSa, kGet, 2), {});
  EXPECT_EQ(port_.Receive().mad.method(), kGet);
}

}  // namespace
}  // namespace ibfab::lab
