// Notices: the input is a series of them, which reach the event monitor as Reports from the SA.

#include "daemon/events/monitor.h"
#include "daemon/events/notice.h"
#include "daemon/events/routing.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/rig.h"

namespace ibfab {
namespace {

constexpr size_t kNoticeSize = 80;

void Run(FuzzInput input) {
  Rig rig(3, 1);
  rig.on_other = [&rig](const FakeWire::Packet& packet) {
    if (packet.mad.method() == Method::kSet) rig.wire.Answer(packet, packet.mad);
  };
  Routing routing;
  const EventMonitor monitor(rig.timeline, rig.scheduler, rig.sa, rig.port, rig.directory, routing,
                             {});
  rig.RunFor(10ms);
  for (uint32_t tid = 1; tid <= 16 && !input.empty(); ++tid) {
    Mad report = Mad::Request(MgmtClass::kSa, kSaClassVersion, Method::kReport, 0x02);
    report.Set(Mad::kTid, tid);
    input.Fill(MutableBytes(report.bytes).subspan(kSaDataOffset, kNoticeSize));
    if (const std::optional<Notice> notice = ParseReport(report)) RequirePrintable(notice->detail);
    rig.wire.Deliver(rig.port.get().SaAddress(), report);
    rig.RunFor(100ms);
  }
  rig.RunFor(10s);
  Require(rig.directory.Snapshot()->ports().size() <= rig.nodes.size(),
          "a Notice adds no port that the SA does not know");
}

}  // namespace
}  // namespace ibfab

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ibfab::Run({data, size});
  return 0;
}
