// The real server and the real client, over a Unix socket, with handlers that do as they are told.

#include "daemon/rpc/server.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <random>
#include <thread>

#include "tests/rpc/sample_daemon.h"

namespace ibfab::rpc {
namespace {

using testing::HasSubstr;

struct Tally {
  std::atomic<int> started = 0;
  std::atomic<int> alive = 0;
  std::atomic<int> written = 0;
};

// Counts itself, and checks that it ends on the thread on which it began.
class CountedJob : public Job {
 public:
  explicit CountedJob(Tally& tally) : tally_(tally) {
    ++tally_.alive;
    ++tally_.started;
  }
  ~CountedJob() override {
    EXPECT_EQ(thread_, std::this_thread::get_id());
    --tally_.alive;
  }

 protected:
  Tally& tally_;
  const std::thread::id thread_ = std::this_thread::get_id();
};

template <typename Request>
class IdleJob : public CountedJob {
 public:
  using Call = rpc::Call<Request, Reply>;
  IdleJob(Call /*call*/, Fabric& /*fabric*/, Tally& tally) : CountedJob(tally) {}
};

class ListJob : public CountedJob {
 public:
  using Call = rpc::Call<sample::ListRequest, Reply>;
  ListJob(Call call, Fabric& /*fabric*/, Tally& tally) : CountedJob(tally), call_(call) { Send(); }
  void OnWritable() override { Send(); }

 private:
  void Send() {
    EXPECT_EQ(thread_, std::this_thread::get_id());
    for (; call_.writable() && next_ < call_.request().count(); ++tally_.written) {
      call_.response().set_number(next_++);
      call_.response().mutable_padding()->resize(call_.request().bytes_each());
      call_.Write();
    }
    if (next_ == call_.request().count()) call_.Finish();
  }

  const Call call_;
  uint32_t next_ = 0;
};

// Echoes even numbers at once, and odd ones after a visit to the loop.
class TalkJob : public Job {
 public:
  using Call = rpc::Call<sample::TalkRequest, Reply>;
  TalkJob(Call call, Tally& tally) : call_(call), tally_(tally) {}

  void OnRequest() override {
    if (call_.request().number() % 2 == 0) return Echo();
    call_.MoveToLoop(*call_.FindFabric(""), [this] {
      owes_echo_ = true;
      call_.MoveBack();
      return std::make_unique<CountedJob>(tally_);
    });
  }
  void OnWritable() override {
    if (std::exchange(owes_echo_, false)) Echo();
  }

 private:
  void Echo() {
    call_.response().set_number(call_.request().number());
    call_.Write();
  }

  const Call call_;
  Tally& tally_;
  bool owes_echo_ = false;
};

// Sends a reply every 20 ms.
class TickJob : public Job {
 public:
  using Call = rpc::Call<sample::ListRequest, Reply>;
  explicit TickJob(Call call) : call_(call) { call_.WakeAfter(20ms); }
  void OnWritable() override {
    if (turn_++ % 2 == 1) return call_.WakeAfter(20ms);
    if (turn_ > 2 * call_.request().count()) return call_.Finish();
    call_.Write();
  }

 private:
  const Call call_;
  uint32_t turn_ = 0;
};

sample::ListRequest List(uint32_t count, uint32_t bytes_each) {
  sample::ListRequest request;
  request.set_count(count);
  request.set_bytes_each(bytes_each);
  return request;
}

class ServerTest : public testing::Test {
 protected:
  ServerTest() {
    router.AddLoopJob<IdleJob<sample::SetRequest>>(std::ref(tally));
    router.AddLoopJob<IdleJob<sample::WatchItRequest>>(std::ref(tally));
    router.AddLoopJob<ListJob>(std::ref(tally));
    router.AddJob<TalkJob>(std::ref(tally));
    router.Add<GetCall>([](GetCall call) {
      call.response().set_number(call.request().padding().size());
      call.Finish();
    });
  }

  [[nodiscard]] bool AllCallsGo() {
    return Eventually([&] { return daemon.server->Counts().in_progress == 0 && tally.alive == 0; });
  }

  Tally tally;  // Outlives the daemon's jobs.
  Daemon daemon;
  Router& router = daemon.router;
  std::unique_ptr<Client> client = ConnectTo(daemon.address());
  Reply reply;
};

TEST_F(ServerTest, KnowsTheCallingProcess) {
  router.Add<GetCall>([](GetCall call) {
    EXPECT_EQ(call.caller().uid, geteuid());
    EXPECT_EQ(call.role(), Role::kAdmin);
    EXPECT_NE(call.client(), ClientId{});
    call.response().set_number(*call.caller().pid);
    call.Finish();
  });
  daemon.Start();
  ASSERT_TRUE(client->Call(sample::GetRequest(), &reply).ok());
  EXPECT_EQ(reply.number(), getpid());
}

TEST_F(ServerTest, AnErrorKeepsItsReasonHoweverLongAndOddItsText) {
  router.Add<GetCall>([](GetCall call) {
    std::string text = "gone\x1b[2J";
    for (int i = 0; i < 10'000; ++i) text += "\u00e9";
    call.Finish(Fail(kAway, text));
  });
  daemon.Start();
  const absl::Status status = client->Call(sample::GetRequest(), &reply);
  EXPECT_TRUE(Is(status, kAway)) << status;
  EXPECT_THAT(std::string(status.message()), testing::StartsWith("gone\\x1b[2J\u00e9"));
}

TEST_F(ServerTest, RefusesAnRpcWithoutARoleEvenToAnAdmin) {
  using ForgottenCall = Call<sample::ForgottenRequest, Reply>;
  router.Add<ForgottenCall>([](ForgottenCall) { ADD_FAILURE() << "the handler ran"; });
  daemon.Start();
  EXPECT_TRUE(absl::IsPermissionDenied(client->Call(sample::ForgottenRequest(), &reply)));
}

TEST_F(ServerTest, RefusesAnUnknownRpcAndAnUnknownFabric) {
  daemon.Start();
  EXPECT_TRUE(absl::IsUnimplemented(client->Call(sample::ForgottenRequest(), &reply)));
  sample::SetRequest request;
  request.set_fabric("other");
  EXPECT_TRUE(Is(client->Call(request, &reply), kUnknownFabric));
}

TEST_F(ServerTest, TakesRequestsUpToTheLimit) {
  daemon.Start();
  sample::GetRequest request;
  request.mutable_padding()->resize(kMaxRequestBytes - 16);
  ASSERT_TRUE(client->Call(request, &reply).ok());
  EXPECT_EQ(reply.number(), kMaxRequestBytes - 16);
  request.mutable_padding()->resize(kMaxRequestBytes);
  EXPECT_EQ(client->Call(request, &reply).code(), absl::StatusCode::kResourceExhausted);
}

TEST_F(ServerTest, StreamsInOrderFromTheLoop) {
  daemon.Start();
  const auto stream = client->Open(List(2000, 100));
  uint32_t count = 0;
  while (stream->Read(&reply)) ASSERT_EQ(reply.number(), count++);
  EXPECT_TRUE(stream->Finish().ok());
  EXPECT_EQ(count, 2000);
  EXPECT_TRUE(AllCallsGo());
}

TEST_F(ServerTest, AStreamWaitsForItsReaderAndDelaysNobodyElse) {
  daemon.Start();
  auto stalled = client->Open(List(100'000, 1 << 20));
  ASSERT_TRUE(stalled->Read(&reply));
  for (int i = 0; i < 200; ++i) ASSERT_TRUE(client->Open(List(0, 0))->Finish().ok());
  EXPECT_LT(tally.written, 100);
  stalled.reset();
  EXPECT_TRUE(AllCallsGo());
}

TEST_F(ServerTest, ABidirectionalCallKeepsItsOrderAcrossVisitsToTheLoop) {
  daemon.Start();
  sample::TalkRequest request;
  const auto stream = client->Open(request);
  for (uint32_t i = 1; i < 200; ++i) {
    request.set_number(i);
    ASSERT_TRUE(stream->Write(request));
  }
  for (uint32_t i = 0; i < 200; ++i) {
    ASSERT_TRUE(stream->Read(&reply));
    ASSERT_EQ(reply.number(), i);
  }
  EXPECT_TRUE(stream->Finish().ok());
  EXPECT_EQ(tally.started, 100);
  EXPECT_TRUE(AllCallsGo());
}

TEST_F(ServerTest, CancellingDestroysTheJob) {
  daemon.Start();
  std::promise<absl::Status> done;
  const auto cancel =
      client->CallAsync(sample::SetRequest(), &reply, {},
                        [&](const absl::Status& status) { done.set_value(status); });
  ASSERT_TRUE(Eventually([&] { return tally.alive == 1; }));
  cancel();
  EXPECT_TRUE(absl::IsCancelled(done.get_future().get()));
  EXPECT_TRUE(AllCallsGo());
}

TEST_F(ServerTest, DestroyingTheClientEndsItsAsynchronousCalls) {
  daemon.Start();
  absl::Status outcome;
  client->CallAsync(sample::SetRequest(), &reply, {}, [&](const absl::Status& s) { outcome = s; });
  ASSERT_TRUE(Eventually([&] { return tally.alive == 1; }));
  client.reset();
  EXPECT_TRUE(absl::IsCancelled(outcome));
  EXPECT_TRUE(AllCallsGo());
}

TEST_F(ServerTest, APassedDeadlineDestroysTheJob) {
  daemon.Start();
  EXPECT_TRUE(absl::IsDeadlineExceeded(
      client->Call(sample::SetRequest(), &reply, {.deadline = Now() + 200ms})));
  EXPECT_TRUE(AllCallsGo());
}

TEST_F(ServerTest, WithoutADeadlineEachStepGetsThePatience) {
  daemon.config.server.patience = 1h;
  router.Add<GetCall>([](GetCall call) {
    call.response().set_number((call.StepDeadline() - Now() + 30min) / 1h);
    call.Finish();
  });
  daemon.Start();
  ASSERT_TRUE(client->Call(sample::GetRequest(), &reply).ok());
  EXPECT_EQ(reply.number(), 1);
  ASSERT_TRUE(client->Call(sample::GetRequest(), &reply, {.deadline = Now() + 5h}).ok());
  EXPECT_EQ(reply.number(), 5);
}

TEST_F(ServerTest, TheIdleTimeoutEndsOnlyASilentStream) {
  router.AddJob<TickJob>();
  daemon.Start();
  const auto ticking = client->Open(List(150, 0), {.idle_timeout = 2500ms});  // For 3 s or more.
  int ticks = 0;
  while (ticking->Read(&reply)) ++ticks;
  EXPECT_TRUE(ticking->Finish().ok());
  EXPECT_EQ(ticks, 150);
  EXPECT_TRUE(
      Is(client->Open(sample::WatchItRequest(), {.idle_timeout = 50ms})->Finish(), kDaemonSilent));
}

TEST_F(ServerTest, RefusesCallsPastTheLimitUntilOneEnds) {
  daemon.config.server.max_calls_per_client = 1;
  daemon.Start();
  const auto cancel = client->CallAsync(sample::SetRequest(), &reply, {}, [](const auto&) {});
  ASSERT_TRUE(Eventually([&] { return tally.alive == 1; }));
  EXPECT_TRUE(Is(client->Call(sample::GetRequest(), &reply), kTooManyCalls));
  cancel();
  ASSERT_TRUE(AllCallsGo());
  EXPECT_TRUE(client->Call(sample::GetRequest(), &reply).ok());
}

TEST_F(ServerTest, StoppingEndsWatchesAndLetsOtherCallsFinish) {
  daemon.config.server.drain_timeout = 10min;
  daemon.Start();
  const auto list = client->Open(List(100, 1 << 20));
  const auto watch = client->Open(sample::WatchItRequest());
  ASSERT_TRUE(list->Read(&reply));
  ASSERT_TRUE(Eventually([&] { return tally.alive == 2; }));

  const std::jthread stop([server = std::move(daemon.server)]() mutable { server.reset(); });
  EXPECT_TRUE(Is(watch->Finish(), kShuttingDown));
  EXPECT_TRUE(Is(client->Call(sample::GetRequest(), &reply), kShuttingDown));
  int count = 1;
  while (list->Read(&reply)) ++count;
  EXPECT_TRUE(list->Finish().ok());
  EXPECT_EQ(count, 100);
}

TEST_F(ServerTest, StoppingCancelsWhatOutlastsTheDrainTimeout) {
  daemon.config.server.drain_timeout = 10ms;
  daemon.Start();
  const auto stalled = client->Open(List(100'000, 1 << 20));
  ASSERT_TRUE(stalled->Read(&reply));
  daemon.server.reset();
  EXPECT_EQ(tally.alive, 0);
  EXPECT_TRUE(absl::IsUnavailable(stalled->Finish()));
}

TEST_F(ServerTest, NoJobSurvivesRandomCancellationsAndAStop) {
  daemon.config.server.drain_timeout = 1ms;
  daemon.Start();
  std::atomic<bool> stopped = false;
  std::vector<std::jthread> callers;
  callers.reserve(4);
  for (int seed = 0; seed < 4; ++seed) {
    callers.emplace_back([&, seed] {
      std::mt19937 random(seed);
      Reply each;
      for (auto own = ConnectTo(daemon.address()); !stopped;) {
        if (random() % 16 == 0) own = ConnectTo(daemon.address());
        sample::TalkRequest talk;
        talk.set_number(random());
        const auto stream =
            random() % 2 == 0 ? own->Open(List(random() % 8, 1000)) : own->Open(talk);
        for (int reads = random() % 2; reads > 0 && stream->Read(&each); --reads) continue;
      }
    });
  }
  EXPECT_TRUE(Eventually([&] { return tally.started > 2000; }));
  daemon.server.reset();
  stopped = true;
  EXPECT_EQ(tally.alive, 0);
}

TEST_F(ServerTest, AClientReachesADaemonThatHasJustComeUp) {
  const absl::Status before = client->Call(sample::GetRequest(), &reply);
  EXPECT_TRUE(Is(before, kUnreachable));
  EXPECT_THAT(std::string(before.message()), HasSubstr(daemon.address()));
  daemon.Start();
  EXPECT_TRUE(client->Call(sample::GetRequest(), &reply).ok());
}

}  // namespace
}  // namespace ibfab::rpc
