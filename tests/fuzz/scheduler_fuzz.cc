// MADs and RMPP sequences: the input is a script of requests, replies, pauses and cancellations.

#include <deque>

#include "daemon/sa/layouts.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/rig.h"

namespace ibfab {
namespace {

constexpr int kMaxSteps = 200;

class Script {
 public:
  explicit Script(FuzzInput input) : input_(input) { rig_.sa_answers = false; }

  void Run() {
    for (int step = 0; step < kMaxSteps && !input_.empty(); ++step) Step();
    rig_.sa_answers = true;
    const auto ended = [](const Call& call) { return call.cancelled || call.answers == 1; };
    Require(rig_.RunUntil([&] { return std::ranges::all_of(calls_, ended); }, 2h),
            "every transaction ends");
    Require(rig_.RunUntil([&] { return rig_.scheduler.counters().in_flight == 0; }, 10min),
            "nothing is left on the wire");
    Require(rig_.wire.most_kernel_waits <= 512, "the port's receive slots are not overrun");
  }

 private:
  struct Call {
    Ticket ticket;
    int answers = 0;
    bool cancelled = false;
  };

  void Step() {
    switch (input_.Byte() % 8) {
      case 0:
        return AskSa();
      case 1:
        return AskDevice();
      case 2:
        return rig_.RunFor(std::chrono::microseconds(64 << input_.Byte() % 18));
      case 3:
        return Cancel();
      case 4:
        return rig_.directory.Reload();
      default:
        return Reply();
    }
  }

  static void Count(Call& call) {
    Require(!call.cancelled && ++call.answers == 1, "a transaction ends once, unless cancelled");
  }

  void AskSa() {
    constexpr std::array kMethods = {Method::kGet, Method::kGetTable, Method::kGetMulti,
                                     Method::kSet};
    const uint8_t choice = input_.Byte();
    const Method method = kMethods[choice % 4];
    Call& call = calls_.emplace_back();
    call.ticket = rig_.sa.Send(
        {.method = method,
         .attribute = path_record::kAttribute,
         .record = std::vector<uint8_t>(method == Method::kGetMulti ? input_.Byte() * 8 : 64),
         .record_size = path_record::kSize,
         .stop_on_loss = (choice & 4) != 0},
        {.deadline = (choice & 8) != 0 ? rig_.timeline.now() + 1s : rig_.timeline.now() + 1h},
        [&call](const absl::StatusOr<SaRecords>& records) {
          Count(call);
          if (!records.ok()) return RequirePrintable(records.status().message());
          Require(records->empty() || records->stride >= path_record::kSize, "records are whole");
        });
    rig_.RunFor(1us);
  }

  void AskDevice() {
    constexpr std::array<uint8_t, 6> kClasses = {0x01, 0x81, 0x04, 0x06, 0x0a, 0x30};
    const uint8_t choice = input_.Byte();
    Request request{.to = {.lid = Lid(3 + choice / 128)},
                    .mad = Mad::Request(MgmtClass(kClasses[choice % 6]), 1, Method::kGet, 0x11),
                    .retry = Retry(input_.Byte() % 3),
                    .terms = {.deadline = rig_.timeline.now() + 1h}};
    Call& call = calls_.emplace_back();
    call.ticket = rig_.scheduler.Submit(request, [&call, retry = request.retry](Outcome& outcome) {
      Count(call);
      Require(retry != Retry::kNever || outcome.attempts <= 1, "a write leaves at most once");
    });
    rig_.RunFor(1us);
  }

  void Cancel() {
    if (calls_.empty()) return;
    Call& call = calls_[input_.Byte() % calls_.size()];
    call.ticket = {};
    call.cancelled = true;
  }

  // Starts from a plausible answer to something that was sent, as random bytes would match nothing.
  void Reply() {
    const auto& sent = rig_.wire.sent;
    const FakeWire::Packet request = sent[sent.size() - 1 - input_.Byte() % 8 % sent.size()];
    Mad mad = request.mad;
    Address from = request.to;
    mad.set_method(ResponseTo(mad.method()));
    const uint8_t shape = input_.Byte();
    if ((shape & 1) != 0) {
      mad = rmpp::Packet(mad, rmpp::Type(1 + shape / 2 % 4));
      mad.Set(rmpp::kFirst, shape >> 3);
      mad.Set(rmpp::kLast, shape >> 4);
      mad.Set(rmpp::kSegment, input_.Byte());
      mad.Set(rmpp::kLength, input_.Byte() * 4 + (shape >> 5 & 1) * 1024);
      mad.Set(BytesAt(44, 2), input_.Byte());  // The SA's stride.
    }
    if (shape >> 6 == 3) from.lid = Lid(input_.Byte());
    for (int changes = input_.Byte() % 8; changes > 0; --changes) {
      const uint8_t at = input_.Byte();
      mad.bytes[at] = input_.Byte();
    }
    rig_.wire.Deliver(from, mad);
    rig_.RunFor(100us);
  }

  FuzzInput input_;
  Rig rig_{2, 0};
  std::deque<Call> calls_;
};

}  // namespace
}  // namespace ibfab

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ibfab::Script({data, size}).Run();
  return 0;
}
