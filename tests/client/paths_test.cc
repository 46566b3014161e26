#include "client/paths.h"

#include <gtest/gtest.h>

#include <condition_variable>
#include <deque>
#include <mutex>

#include "client/path_mirror.h"

namespace ibfab {
namespace {

TEST(AddressHandleTest, AddsAGrhOnlyWhereOneIsNeeded) {
  v1::PathResult path;
  path.set_slid(0x13);
  path.set_dlid(9);
  path.set_sl(3);
  path.set_rate_code(17);
  path.set_dgid_prefix(0xfe80000000000000);
  path.set_dgid_guid(0x1122);
  const ibv_ah_attr local = ToAddressHandleAttributes(path, {.number = 2, .lmc = 2});
  EXPECT_EQ(std::tuple(local.dlid, local.sl, local.src_path_bits, local.static_rate, local.port_num,
                       local.is_global),
            std::tuple(9, 3, 3, 17, 2, 0));

  EXPECT_EQ(ToAddressHandleAttributes(path, {.needs_grh = true}).grh.hop_limit, 1);
  path.set_hop_limit(255);
  const ibv_ah_attr routed = ToAddressHandleAttributes(path);
  EXPECT_EQ(routed.is_global, 1);
  EXPECT_EQ(routed.grh.dgid.raw[0], 0xfe);
  EXPECT_EQ(routed.grh.dgid.raw[15], 0x22);
}

TEST(PathMatrixReaderTest, RefusesARowThatPointsOutside) {
  v1::ResolvePathMatrixResponse response;
  for (v1::PortList* ports : {response.mutable_sources(), response.mutable_destinations()}) {
    ports->add_gid_prefixes(1);
    ports->add_gid_guids(2);
  }
  v1::PathRow& row = *response.add_rows();
  row.add_kinds()->set_sl(4);
  row.add_kind_of(0);
  row.add_dlids(7);
  v1::PathResult seen;
  const auto keep = [&](int, int, const v1::PathResult& path) { seen = path; };
  ASSERT_TRUE(PathMatrixReader().Read(response, keep).ok());
  EXPECT_EQ(std::tuple(seen.sl(), seen.dlid(), seen.dgid_guid()), std::tuple(4, 7, 2));
  row.set_kind_of(0, 1);
  EXPECT_FALSE(PathMatrixReader().Read(response, keep).ok());
}

// A daemon whose path watch says what the test tells it to.
class ScriptedClient : public Client {
 public:
  // These return once the reader has dealt with it, and waits for more.
  void Say(const v1::WatchPathsResponse& response) { Push(response); }
  void Break() { Push(std::nullopt); }

 private:
  class Script : public Stream {
   public:
    explicit Script(ScriptedClient& client) : client_(client) {}
    bool Read(Message* response) override {
      std::unique_lock lock(client_.mutex_);
      client_.idle_ = client_.script_.empty();
      client_.changed_.notify_all();
      client_.changed_.wait(lock, [this] { return cancelled_ || !client_.script_.empty(); });
      if (cancelled_) return false;
      const auto next = std::move(client_.script_.front());
      client_.script_.pop_front();
      if (next) response->CopyFrom(*next);
      return next.has_value();
    }
    bool Write(const Message&) override { return false; }
    absl::Status Finish() override { return absl::UnavailableError("gone"); }
    void Cancel() override {
      const std::lock_guard lock(client_.mutex_);
      cancelled_ = true;
      client_.changed_.notify_all();
    }

   private:
    ScriptedClient& client_;
    bool cancelled_ = false;
  };

  void Push(std::optional<v1::WatchPathsResponse> next) {
    std::unique_lock lock(mutex_);
    script_.push_back(std::move(next));
    idle_ = false;
    changed_.notify_all();
    changed_.wait(lock, [this] { return idle_; });
  }

  absl::Status Call(const Message&, Message*, const CallOptions&) override { std::abort(); }
  Canceller CallAsync(const Message&, Message*, const CallOptions&,
                      std::function<void(absl::Status)>) override {
    std::abort();
  }
  std::unique_ptr<Stream> Open(const Message&, const CallOptions&) override {
    return std::make_unique<Script>(*this);
  }
  const std::string& server() const override { return server_; }

  std::string server_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::optional<v1::WatchPathsResponse>> script_;
  bool idle_ = false;
};

v1::WatchPathsResponse Update(uint64_t guid, uint32_t dlid, bool stale = false) {
  v1::WatchPathsResponse response;
  v1::PathResult& path = *response.mutable_updates()->add_results();
  path.set_dgid_guid(guid);
  path.set_dlid(dlid);
  path.set_stale(stale);
  return response;
}

TEST(PathMirrorTest, FollowsItsWatchAndStopsAnsweringWhenThatIsDown) {
  v1::WatchPathsRequest request;
  request.add_pairs();
  v1::WatchPathsResponse synced;
  synced.mutable_synced();
  synced.mutable_cursor();
  v1::WatchPathsResponse gap;
  gap.mutable_gap();
  ScriptedClient daemon;
  const PathMirror mirror(daemon, request, /*grace=*/0s);

  daemon.Say(Update(1, 10));
  EXPECT_TRUE(Is(mirror.Find(Guid{1}).status(), kMirrorBehind));
  daemon.Say(synced);
  EXPECT_EQ(mirror.Find(Guid{1})->dlid(), 10);
  EXPECT_TRUE(Is(mirror.Find(Guid{2}).status(), kNotMirrored));
  daemon.Say(Update(1, 11));
  EXPECT_EQ(mirror.Find(Guid{1})->dlid(), 11);
  daemon.Say(Update(1, 11, /*stale=*/true));
  EXPECT_TRUE(Is(mirror.Find(Guid{1}).status(), kMirrorBehind));
  daemon.Say(Update(1, 11));

  daemon.Break();
  EXPECT_TRUE(Is(mirror.Find(Guid{1}).status(), kMirrorBehind));
  daemon.Say(gap);
  daemon.Say(Update(2, 20));
  daemon.Say(synced);
  EXPECT_EQ(mirror.Find(Guid{2})->dlid(), 20);
  EXPECT_TRUE(Is(mirror.Find(Guid{1}).status(), kNotMirrored));
}

}  // namespace
}  // namespace ibfab
