#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "daemon/rmpp/exchange.h"

namespace ibfab::rmpp {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr Instant kStart(1h);

Mad Query(MgmtClass mgmt_class = MgmtClass::kSa) {
  return Mad::Request(mgmt_class, 2, Method::kGetTable, 0x35);
}

std::vector<uint8_t> Pattern(size_t size) {
  std::vector<uint8_t> bytes(size);
  for (size_t i = 0; i < size; ++i) bytes[i] = i * 7 + i / 251;
  return bytes;
}

// Every segment of a reply, as a sender with a wide open window makes them.
Outbox Segments(size_t size, MgmtClass mgmt_class = MgmtClass::kSa) {
  Mad headers = Query(mgmt_class);
  headers.set_method(Flipped(headers.method()));
  const std::vector<uint8_t> payload = Pattern(size);
  Outbox out;
  Sender sender(headers, payload, kStart, out);
  EXPECT_EQ(sender.OnAck(Ack(out[0], 1, 1 << 20), kStart, out), Code::kNormal);
  return out;
}

MATCHER_P2(IsAck, segment, window_last, "") {
  return TypeOf(arg) == Type::kAck && arg.method() == Method::kGetTable &&
         arg.Get(kSegment) == uint64_t(segment) && arg.Get(kWindowLast) == uint64_t(window_last);
}

MATCHER_P2(IsRefusal, type, code, "") { return TypeOf(arg) == type && CodeOf(arg) == code; }

MATCHER_P(IsSegment, number, "") {
  return TypeOf(arg) == Type::kData && arg.Get(kSegment) == uint64_t(number);
}

struct Receiving {
  explicit Receiving(const ReceiveLimits& limits = {.window = 4}) : exchange(Query(), limits) {}

  // What it sends in answer.
  Outbox Give(const Mad& mad, Duration at = {}) {
    Outbox out;
    status = exchange.OnPacket(mad, kStart + at, out);
    return out;
  }

  // When it gives up, with nothing more arriving.
  Duration Starve(Outbox& out) {
    Instant now;
    while (status.ok()) status = exchange.OnDeadline(now = exchange.deadline(), out);
    return now - kStart;
  }

  Exchange exchange;
  absl::Status status;
};

TEST(SenderTest, CountsTheClassHeaderOnceForEachSegment) {
  const auto lengths = [](size_t size) {
    const Outbox out = Segments(size);
    return std::vector<uint64_t>{out.size(), out.front().Get(kLength), out.back().Get(kLength)};
  };
  EXPECT_THAT(lengths(0), ElementsAre(1, 20, 20));
  EXPECT_THAT(lengths(192), ElementsAre(1, 212, 212));
  EXPECT_THAT(lengths(256), ElementsAre(2, 296, 76));
  EXPECT_THAT(lengths(1600), ElementsAre(8, 1760, 220));
  EXPECT_THAT(lengths(1120), ElementsAre(6, 1240, 140));
}

TEST(SenderTest, StaysInTheWindowAndResendsFromTheLastAck) {
  const std::vector<uint8_t> payload = Pattern(2000);
  Outbox out;
  Sender sender(Query(), payload, kStart, out);
  ASSERT_THAT(out, ElementsAre(IsSegment(1)));
  const Mad first = std::exchange(out, {})[0];
  ASSERT_EQ(sender.OnAck(Ack(first, 1, 4), kStart, out), Code::kNormal);
  EXPECT_THAT(std::exchange(out, {}), ElementsAre(IsSegment(2), IsSegment(3), IsSegment(4)));

  ASSERT_EQ(sender.OnAck(Ack(first, 2, 4), kStart, out), Code::kNormal);
  EXPECT_THAT(out, IsEmpty());
  ASSERT_EQ(sender.OnDeadline(sender.deadline(), out), Code::kNormal);
  EXPECT_THAT(out, ElementsAre(IsSegment(3), IsSegment(4)));

  EXPECT_EQ(sender.OnAck(Ack(first, 3, 2), kStart, out), Code::kWindowTooSmall);
  EXPECT_EQ(sender.OnAck(Ack(first, 5, 9), kStart, out), Code::kSegmentTooBig);
  Code code = Code::kNormal;
  while (code == Code::kNormal) code = sender.OnDeadline(sender.deadline(), out);
  EXPECT_EQ(code, Code::kTooManyRetries);
}

TEST(SenderTest, AllowsForThePeersResponseTime) {
  const std::vector<uint8_t> payload = Pattern(2000);
  Outbox out;
  Sender sender(Query(), payload, kStart, out);
  Mad ack = Ack(out[0], 1, 4);
  ack.Set(kResponseTime, 20);  // 4.3 s.
  ASSERT_EQ(sender.OnAck(ack, kStart, out), Code::kNormal);
  EXPECT_GT(sender.deadline(), kStart + 4s);
  EXPECT_NE(out[0].Get(kResponseTime), 0x1f);
}

TEST(ReceiverTest, ReassemblesEachClassAtEachBoundary) {
  for (const auto& [code, room] :
       {std::pair(0x03, 200U), {0x06, 192}, {0x10, 192}, {0x12, 192}, {0x30, 216}, {0x4f, 216}}) {
    for (const size_t size : {0U, 1U, room - 1, room, room + 1, 4 * room, 9 * room + 1}) {
      Receiving receiving;
      const Outbox segments = Segments(size, MgmtClass(code));
      EXPECT_EQ(segments.size(), std::max<size_t>(1, (size + room - 1) / room));
      for (const Mad& segment : segments) receiving.Give(segment);
      ASSERT_TRUE(receiving.exchange.done()) << code << " " << size;
      EXPECT_EQ(receiving.exchange.receiver().TakePayload(), Pattern(size));
    }
  }
}

TEST(ReceiverTest, AcknowledgesAnEmptyTableAndOneOfOneSegment) {
  for (const size_t size : {0, 64}) {
    EXPECT_THAT(Receiving().Give(Segments(size)[0]), ElementsAre(IsAck(1, 5)));
  }
}

TEST(ReceiverTest, KeepsWhatComesOutOfOrderAndNeverAcknowledgesPastAGap) {
  const Outbox segments = Segments(1000);
  Receiving receiving;
  EXPECT_THAT(receiving.Give(segments[0]), ElementsAre(IsAck(1, 5)));
  for (const int index : {4, 2, 3}) EXPECT_THAT(receiving.Give(segments[index]), IsEmpty());
  EXPECT_THAT(receiving.Give(segments[0]), ElementsAre(IsAck(1, 5)));
  EXPECT_FALSE(receiving.exchange.done());
  EXPECT_THAT(receiving.Give(segments[1]), ElementsAre(IsAck(5, 9)));
  EXPECT_EQ(receiving.exchange.receiver().TakePayload(), Pattern(1000));
}

TEST(ReceiverTest, OutwaitsLinuxsResendsAndThenAborts) {
  Receiving receiving;
  receiving.Give(Segments(1000)[0]);
  Outbox out;
  EXPECT_GT(receiving.Starve(out), 8s);
  EXPECT_THAT(out.back(), IsRefusal(Type::kAbort, Code::kTookTooLong));
  out.pop_back();
  EXPECT_THAT(out, testing::Each(IsAck(1, 5)));
}

TEST(ReceiverTest, CanStopWithinMillisecondsOfAGap) {
  const Outbox segments = Segments(1000);
  Receiving receiving({.window = 4, .stop_on_loss = true});
  receiving.Give(segments[0]);
  receiving.Give(segments[2]);
  Outbox out;
  EXPECT_LE(receiving.Starve(out), 20ms);
  EXPECT_THAT(out.back(), IsRefusal(Type::kStop, Code::kResourcesExhausted));
}

TEST(ReceiverTest, StopsATransferThatIsTooLargeWhetherOrNotItSaysSo) {
  Outbox segments = Segments(1000);
  Receiving told({.window = 4, .max_bytes = 500});
  EXPECT_THAT(told.Give(segments[0]), ElementsAre(IsRefusal(Type::kStop, Code(1))));
  EXPECT_TRUE(Is(told.status, kTransferTooLarge));

  segments[0].Set(kLength, 0);
  Receiving untold({.window = 4, .max_bytes = 500});
  for (int i = 0; i < 3; ++i) untold.Give(segments[i]);
  EXPECT_TRUE(Is(untold.status, kTransferTooLarge));
}

TEST(ReceiverTest, AbortsOnABadHeaderWithItsCode) {
  const auto expect = [](Field field, uint64_t value, Code code) {
    Outbox segments = Segments(300);
    segments[1].Set(field, value);
    Receiving receiving;
    receiving.Give(segments[0]);
    EXPECT_THAT(receiving.Give(segments[1]), ElementsAre(IsRefusal(Type::kAbort, code)));
    EXPECT_FALSE(receiving.status.ok());
  };
  expect(kVersion, 2, Code::kBadVersion);
  expect(kType, 9, Code::kBadType);
  expect(kFirst, 1, Code::kBadFirst);
  expect(kStatus, 1, Code::kIllegalStatus);
  expect(kLength, 60, Code::kBadLength);
  expect(kLast, 0, Code::kBadLength);
}

TEST(ExchangeTest, ThePeersAbortEndsItInSilence) {
  Receiving receiving;
  const Mad first = Segments(1000)[0];
  receiving.Give(first);
  EXPECT_THAT(receiving.Give(Refusal(Query(), Code::kUnspecified)), IsEmpty());
  EXPECT_TRUE(Is(receiving.status, kTransferFailed));
}

TEST(ExchangeTest, TurnsRoundWithSegmentZeroAndWaitsForTheReply) {
  const std::vector<uint8_t> payload = Pattern(100);
  Receiving receiving;
  Outbox out;
  receiving.exchange.SendRequest(payload, 3s, kStart, out);
  EXPECT_THAT(receiving.Give(Ack(out[0], 1, 65)), ElementsAre(IsAck(0, 1)));
  EXPECT_GE(receiving.exchange.deadline(), kStart + 3s);
  receiving.Give(Segments(64)[0]);
  EXPECT_TRUE(receiving.exchange.done());
}

}  // namespace
}  // namespace ibfab::rmpp
