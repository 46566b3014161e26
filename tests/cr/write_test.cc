// Write batches against stand-in devices, under seeded loss and cancellation.

#include <gtest/gtest.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "daemon/cr/writer.h"
#include "tests/support/rig.h"

namespace ibfab {
namespace {

constexpr int kDevices = 20;
constexpr uint32_t kAddress = 0x1000;

class WriteRig : public SchedulerRig, AuditLog {
 public:
  explicit WriteRig(uint32_t seed = 1) : SchedulerRig(seed) {
    wire.on_request = [this](const FakeWire::Packet& packet) { Serve(packet); };
  }

  CrWriter::Handle Start(uint32_t dwords) {
    std::vector<CrDevice> devices(kDevices);
    for (int i = 0; i < kDevices; ++i) devices[i].lid = Lid(i + 1);
    const auto post = [this](absl::AnyInvocable<void()> task) {
      posted_.emplace_back(timeline, std::move(task)).After(3ms);
    };
    return writer_.Start(
        devices,
        {.addresses = *ListAddresses({{kAddress, dwords}}, Carrier::kClass0a, kMaxWriteDwords),
         .values = std::vector<uint32_t>(dwords, 7)},
        std::make_unique<AuditTrail>(static_cast<AuditLog&>(*this), AuditOrigin{}, post));
  }

  std::map<int, std::vector<uint32_t>> applied;  // By LID: where each write MAD began.
  std::string flushed;
  std::string noted;
  absl::Status disk;

 private:
  void Commit(std::string lines, Done done) override {
    if (disk.ok()) flushed += lines;
    done(disk);
  }
  void Note(std::string lines) override { noted += lines; }
  void NoteRefusal(std::string line) override { noted += line; }

  void Serve(const FakeWire::Packet& packet) {
    Mad mad = packet.mad;
    const int lid = Raw(packet.to.lid);
    if (IsSmp(mad.mgmt_class())) {
      mad.Set(BytesAt(76, 8), 0x100 + lid);
    } else if (mad.method() == Method::kGet) {
      mad.Set(BytesAt(32, 4), 0x257);
    } else {
      EXPECT_TRUE(absl::StrContains(flushed, absl::StrCat("\"lid\":", lid, ",")));
      applied[lid].push_back(mad.Get(Mad::kModifier) & 0xffff);
    }
    wire.Answer(packet, mad);
  }

  std::list<Timer> posted_;
  CurrentPort port_;
  CrLink link_{timeline, scheduler, port_, {}};
  CrWriter writer_{link_};
};

// The first addresses of so many MADs of a block.
std::vector<uint32_t> Starts(size_t mads) {
  std::vector<uint32_t> starts(mads);
  for (size_t i = 0; i < mads; ++i) starts[i] = kAddress + i * 56 * 4;
  return starts;
}

TEST(WriteTest, UnderLossEachWriteIsAppliedAtMostOnceInOrderAndAsReported) {
  std::set<WriteOutcome> seen;
  for (uint32_t seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    WriteRig rig(seed);
    rig.wire.loss = 0.05;
    rig.wire.jitter = 1ms * (seed % 3);
    const CrWriter::Handle batch = rig.Start(3 * 56);
    ASSERT_TRUE(rig.RunUntil([&] { return batch->done(); }));
    for (int i = 0; i < kDevices; ++i) {
      const CrWriteResult result = batch->result(i).value();
      const size_t confirmed = result.dwords_written / 56;
      const std::vector<uint32_t>& applied = rig.applied[i + 1];
      const bool unknown = result.outcome == WriteOutcome::kUnknown;
      EXPECT_TRUE(applied == Starts(confirmed) || (unknown && applied == Starts(confirmed + 1)));
      EXPECT_EQ(result.outcome == WriteOutcome::kDone, confirmed == 3);
      seen.insert(result.outcome);
    }
  }
  EXPECT_TRUE(seen.contains(WriteOutcome::kDone) && seen.contains(WriteOutcome::kUnknown));
}

TEST(WriteTest, ACancelledBatchFinishesTheDevicesThatItBeganAndLogsThem) {
  std::set<size_t> written;
  for (Duration when{}; when < 56ms; when += 70us) {
    WriteRig rig;
    CrWriter::Handle batch = rig.Start(3 * 56);
    rig.RunFor(when);
    batch.reset();
    rig.RunFor(1min);
    size_t done = 0;
    for (size_t at = 0;
         (at = rig.noted.find("\"outcome\":\"done\"", at + 1)) != std::string::npos;) {
      ++done;
    }
    for (const auto& [lid, applied] : rig.applied) ASSERT_EQ(applied, Starts(3));
    ASSERT_EQ(done, rig.applied.size());
    written.insert(done);
  }
  EXPECT_TRUE(written.contains(0) && written.contains(1) && written.contains(kDevices));
}

TEST(WriteTest, NoDeviceIsWrittenIfTheLogCannotBe) {
  WriteRig rig;
  rig.disk = Fail(kAuditFailed, "full");
  const CrWriter::Handle batch = rig.Start(1);
  rig.RunFor(1min);
  EXPECT_TRUE(Is(batch->refusal(), kAuditFailed));
  EXPECT_TRUE(rig.applied.empty());
}

TEST(WriteTest, TwoBatchesNeverInterleaveOnADevice) {
  WriteRig rig;
  const CrWriter::Handle first = rig.Start(2 * 56);
  const CrWriter::Handle second = rig.Start(2 * 56);
  ASSERT_TRUE(rig.RunUntil([&] { return first->done() && second->done(); }));
  const std::vector<uint32_t> once = Starts(2);
  for (int lid = 1; lid <= kDevices; ++lid) {
    EXPECT_EQ(rig.applied[lid], std::vector({once[0], once[1], once[0], once[1]}));
  }
}

}  // namespace
}  // namespace ibfab
