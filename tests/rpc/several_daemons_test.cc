// How a client with several addresses chooses a daemon, and what it repeats.

#include <gtest/gtest.h>

#include <array>
#include <atomic>

#include "tests/rpc/sample_daemon.h"

namespace ibfab::rpc {
namespace {

TEST(SeveralDaemonsTest, RepeatsReadsButNeverWrites) {
  std::array<Daemon, 2> daemons;
  std::atomic<int> attempts = 0;
  for (Daemon& daemon : daemons) {
    const auto fail_first = [&attempts](UntypedCall call) {
      call.Finish(attempts++ == 0 ? Fail(kAway, "away") : absl::OkStatus());
    };
    daemon.router.Add<GetCall>(fail_first);
    daemon.router.Add<SetCall>(fail_first);
    daemon.Start();
  }
  const auto client = ConnectTo(daemons[0].address() + "," + daemons[1].address());
  Reply reply;
  EXPECT_TRUE(client->Call(sample::GetRequest(), &reply).ok());
  EXPECT_EQ(attempts.exchange(0), 2);
  EXPECT_TRUE(Is(client->Call(sample::SetRequest(), &reply), kAway));
  EXPECT_EQ(attempts, 1);
}

TEST(SeveralDaemonsTest, PrefersAHealthyDaemonButSettlesForAny) {
  std::array<Daemon, 2> daemons;
  daemons[0].router.FollowSa<GetCall>();  // Its fabric has no port, so it is never healthy.
  for (uint32_t i = 0; i < daemons.size(); ++i) {
    daemons[i].router.Add<GetCall>([i](GetCall call) {
      call.response().set_number(i);
      call.Finish();
    });
    daemons[i].Start();
  }
  const auto client = ConnectTo(daemons[0].address() + "," + daemons[1].address());
  const auto answered_by = [&](uint32_t daemon) {
    Reply reply;
    return client->Call(sample::GetRequest(), &reply).ok() && reply.number() == daemon;
  };
  ASSERT_TRUE(Eventually([&] { return answered_by(1) && answered_by(1) && answered_by(1); }));
  for (int i = 0; i < 20; ++i) EXPECT_TRUE(answered_by(1));
  daemons[1].server.reset();
  for (int i = 0; i < 20; ++i) EXPECT_TRUE(answered_by(0));
}

}  // namespace
}  // namespace ibfab::rpc
