// The rules of Linux's MAD layer. These tests run on Linux itself and in the lab, which must agree.
// That nothing arrives is shown by the next thing that does.

#include <gtest/gtest.h>

#include <cerrno>

#include "tests/kernel/umad_port.h"

namespace ibfab::lab {
namespace {

using Rmpp = UmadPort::Rmpp;

constexpr uint8_t kSa = kSubnetAdministration;
constexpr uint8_t kGetMulti = 0x14;
constexpr UmadPort::Sending kAwaitReply = {.timeout_ms = UmadPort::kPatienceMs};

Mad ResponseTo(Mad request) {
  request.MakeResponse(0);
  return request;
}

Mad WithRmpp(Mad mad, uint8_t type, uint8_t flags, uint32_t segment, uint32_t length_or_window) {
  mad.Set<uint32_t>(24, 1 << 24 | type << 16 | (kActive | flags) << 8);
  mad.Set<uint32_t>(28, segment);
  mad.Set<uint32_t>(32, length_or_window);
  return mad;
}

Mad AckOf(Mad received, uint32_t segment, uint32_t window_last) {
  received.bytes[3] ^= kResponseBit;
  return WithRmpp(received, kAck, 0, segment, window_last);
}

// Method, type, flags, status, segment, and length or window.
std::array<uint32_t, 6> RmppOf(const UmadPort::Message& message) {
  const Mad& mad = message.mad;
  return {mad.method(),      mad.rmpp_type(), mad.bytes[26] & 7U,
          mad.rmpp_status(), mad.segment(),   mad.length_or_window()};
}

#define EXPECT_RMPP(message, ...) EXPECT_EQ(RmppOf(message), (std::array<uint32_t, 6>{__VA_ARGS__}))

class UmadRulesTest : public testing::Test {
 protected:
  void Connect(Rmpp client, Rmpp server) {
    asker_ = client_.Register(kSa, client);
    answerer_ = server_.Register(kSa, server, {kGet, kGetTable, kGetMulti});
    ASSERT_GE(std::min(asker_, answerer_), 0);
  }

  void Ask(const Mad& mad, const UmadPort::Sending& how = {}) {
    ASSERT_EQ(client_.Send(asker_, mad, how), 0);
  }
  void Answer(std::span<const uint8_t> bytes, const UmadPort::Sending& how = {}) {
    ASSERT_EQ(server_.Send(answerer_, bytes, how), 0);
  }

  // Returns the request as the server got it.
  Mad Request(uint8_t method, uint64_t tid, const UmadPort::Sending& how = kAwaitReply) {
    Ask(MakeMad(kSa, method, tid), how);
    return server_.Receive().mad;
  }

  void ExpectNothingMore() {
    const Mad marker = Request(kGet, 0x7777);
    EXPECT_EQ(marker.tid() & 0xffff, 0x7777);
    Answer(ResponseTo(marker).bytes);
    EXPECT_EQ(client_.Receive().mad.tid(), marker.tid());
  }

  UmadPort client_;
  UmadPort server_;
  int asker_ = -1;
  int answerer_ = -1;
};

TEST_F(UmadRulesTest, RewritesTheUpperHalfOfARequestsTid) {
  Connect(Rmpp::kUser, Rmpp::kUser);
  const Mad request = Request(kGet, 0xdead'beef'0000'0042);
  EXPECT_NE(request.agent_number(), 0xdeadbeef);
  EXPECT_EQ(request.tid() & 0xffffffff, 0x42);
  Answer(ResponseTo(request).bytes);
  const auto reply = client_.Receive();
  EXPECT_EQ(reply.mad.tid(), request.tid());
  EXPECT_EQ(reply.bytes.size(), kMadBytes);
}

TEST_F(UmadRulesTest, DropsRepliesThatNothingWaitsFor) {
  Connect(Rmpp::kUser, Rmpp::kUser);
  Answer(ResponseTo(Request(kGet, 1, {.timeout_ms = 0})).bytes);
  const Mad answered = ResponseTo(Request(kGet, 2));
  Answer(answered.bytes);
  EXPECT_EQ(client_.Receive().mad.tid(), answered.tid());
  Answer(answered.bytes);
  ExpectNothingMore();
}

TEST_F(UmadRulesTest, RetriesAndThenReturnsOnlyTheHeader) {
  Connect(Rmpp::kUser, Rmpp::kUser);
  const Mad request = Request(kGet, 1, {.timeout_ms = 20, .retries = 2});
  const auto timeout = client_.Receive();
  EXPECT_EQ(timeout.status, ETIMEDOUT);
  EXPECT_EQ(timeout.bytes.size(), kMadHeaderBytes);
  EXPECT_EQ(timeout.mad.tid() & 0xffffffff, 1);
  for (int retry = 0; retry < 2; ++retry) EXPECT_EQ(server_.Receive().mad.tid(), request.tid());
  Answer(ResponseTo(request).bytes);
  ExpectNothingMore();
}

TEST_F(UmadRulesTest, RefusesATidThatIsInFlightUnlessTheMadIsActive) {
  Connect(Rmpp::kUser, Rmpp::kUser);
  const Mad request = Request(kGetTable, 1);
  EXPECT_EQ(client_.Send(asker_, MakeMad(kSa, kGet, 1), {}), EINVAL);
  EXPECT_EQ(client_.Send(asker_, WithRmpp(request, kAck, 0, 1, 9), {}), 0);
}

TEST_F(UmadRulesTest, DoesNotCheckAReplysAttribute) {
  Connect(Rmpp::kUser, Rmpp::kUser);
  Mad reply = ResponseTo(Request(kGet, 1));
  reply.Set<uint16_t>(16, 0x99);
  Answer(reply.bytes);
  EXPECT_EQ(client_.Receive().mad.attribute(), 0x99);
}

TEST_F(UmadRulesTest, AnswersAnUnclaimedGetItself) {
  asker_ = client_.Register(kSa, Rmpp::kUser);
  Ask(MakeMad(kSa, kGetTable, 1), kAwaitReply);
  Ask(MakeMad(kSa, kGet, 2), kAwaitReply);
  const Mad reply = client_.Receive().mad;
  EXPECT_EQ(reply.method(), 0x81);
  EXPECT_EQ(reply.Get<uint16_t>(4), kUnsupported);
}

TEST_F(UmadRulesTest, GivesEachMethodOneOwnerWhileItsFileIsOpen) {
  {
    UmadPort owner;
    ASSERT_GE(owner.Register(kSa, Rmpp::kUser, {kReport}), 0);
    EXPECT_EQ(client_.Register(kSa, Rmpp::kUser, {kGet, kReport}), -EINVAL);
    EXPECT_GE(client_.Register(kSa, Rmpp::kUser, {kGet}), 0);
  }
  EXPECT_GE(client_.Register(kSa, Rmpp::kUser, {kReport}), 0);
}

TEST_F(UmadRulesTest, RefusesBadRegistrations) {
  EXPECT_EQ(client_.Register(kMellanoxVendor, Rmpp::kUser), -EINVAL);
  EXPECT_EQ(client_.Register(0x50, Rmpp::kNone), -EINVAL);
  for (int id = 0; id < 32; ++id) ASSERT_EQ(client_.Register(kSa, Rmpp::kUser), id);
  EXPECT_EQ(client_.Register(kSa, Rmpp::kUser), -ENOMEM);
}

TEST_F(UmadRulesTest, RefusesBadSends) {
  Connect(Rmpp::kUser, Rmpp::kKernel);
  const Mad mad = MakeMad(kSa, kGet, 1);
  EXPECT_EQ(client_.Send(asker_, std::span(mad.bytes).first(35), {}), EINVAL);
  EXPECT_EQ(client_.Send(asker_, AsTransfer(mad, Pattern(201)), {}), EINVAL);
  EXPECT_EQ(client_.Send(asker_, MakeMad(kMellanoxVendor, kGet, 1), {}), EINVAL);
  EXPECT_EQ(client_.Send(asker_ + 1, mad, {}), EIO);
}

TEST_F(UmadRulesTest, PassesStraySegmentsToAUserRmppAgent) {
  Connect(Rmpp::kUser, Rmpp::kUser);
  Answer(WithRmpp(ResponseTo(Request(kGetTable, 1, {})), kData, 0, 7, 0).bytes);
  EXPECT_RMPP(client_.Receive(), 0x92, kData, kActive, 0, 7, 0);
}

TEST_F(UmadRulesTest, SendsSegmentsOnlyInsideTheWindow) {
  Connect(Rmpp::kUser, Rmpp::kKernel);
  Answer(AsTransfer(ResponseTo(Request(kGetTable, 1)), Pattern(1120)));
  const auto first = client_.Receive();
  EXPECT_RMPP(first, 0x92, kData, kActive | kFirst, 0, 1, 1240);
  ExpectNothingMore();
  Ask(AckOf(first.mad, 1, 3));
  for (uint32_t n : {2, 3}) EXPECT_RMPP(client_.Receive(), 0x92, kData, kActive, 0, n, 0);
  Ask(AckOf(first.mad, 2, 3));  // No fast retransmit,
  Ask(AckOf(first.mad, 2, 2));  // and a shrinking window is taken for an old ACK.
  ExpectNothingMore();
  Ask(AckOf(first.mad, 3, 99));
  for (uint32_t n : {4, 5}) EXPECT_RMPP(client_.Receive(), 0x92, kData, kActive, 0, n, 0);
  EXPECT_RMPP(client_.Receive(), 0x92, kData, kActive | kLast, 0, 6, 140);
  Ask(AckOf(first.mad, 6, 99));
  ExpectNothingMore();
}

TEST_F(UmadRulesTest, ResendsFromTheLastAckAndGivesUpWithoutAWord) {
  Connect(Rmpp::kUser, Rmpp::kKernel);
  const auto table = AsTransfer(ResponseTo(Request(kGetTable, 1)), Pattern(600));
  Answer(table, {.retries = 1});
  EXPECT_EQ(server_.Send(answerer_, table, {}), EINVAL);
  Ask(AckOf(client_.Receive().mad, 1, 9));
  for (uint32_t n : {2, 3, 2, 3}) EXPECT_EQ(client_.Receive().mad.segment(), n);
  EXPECT_EQ(server_.Receive().status, ETIMEDOUT);
  ExpectNothingMore();
}

TEST_F(UmadRulesTest, AbortsOnABadAck) {
  Connect(Rmpp::kUser, Rmpp::kKernel);
  uint32_t tid = 0;
  for (const auto [segment, window, status] : {std::array<uint32_t, 3>{2, 9, 123}, {1, 0, 122}}) {
    Answer(AsTransfer(ResponseTo(Request(kGetTable, ++tid)), Pattern(600)));
    const Mad first = client_.Receive().mad;
    Ask(AckOf(first, segment, window));
    EXPECT_RMPP(client_.Receive(), 0x92, kAbort, kActive, status, 0, 0);
    Ask(AckOf(first, 1, 9));
    ExpectNothingMore();
  }
}

TEST_F(UmadRulesTest, AbortsOnABadHeader) {
  Connect(Rmpp::kUser, Rmpp::kKernel);
  const Mad good = WithRmpp(MakeMad(kSa, kGetMulti, 1), kData, kFirst, 1, 440);
  // Where the damage is, what it is, and the status that it brings.
  for (const auto [offset, value, status] :
       {std::array<uint32_t, 3>{24, 2, 125}, {25, 9, 121}, {26, kActive, 120}, {27, 1, 124}}) {
    Mad bad = good;
    bad.bytes[offset] = value;
    Ask(bad);
    EXPECT_RMPP(client_.Receive(), 0x94, kAbort, kActive, status, 0, 0);
  }
}

TEST_F(UmadRulesTest, StopEndsASend) {
  Connect(Rmpp::kUser, Rmpp::kKernel);
  Answer(AsTransfer(ResponseTo(Request(kGetTable, 1)), Pattern(600)));
  const Mad ack = AckOf(client_.Receive().mad, 1, 9);
  Mad stop = WithRmpp(ack, kStop, 0, 0, 0);
  stop.bytes[27] = 1;
  Ask(stop);
  Ask(ack);
  ExpectNothingMore();
}

TEST_F(UmadRulesTest, AcknowledgesTheFirstSegmentEachWindowTheLastAndRepeats) {
  Connect(Rmpp::kUser, Rmpp::kKernel);
  const Mad head = MakeMad(kSa, kGetMulti, 1);
  const auto middle = [&](uint32_t number) { Ask(WithRmpp(head, kData, 0, number, 0)); };
  middle(2);  // Of no transfer.
  Ask(WithRmpp(head, kData, kFirst, 1, 0));
  EXPECT_RMPP(client_.Receive(), 0x94, kAck, kActive, 0, 1, 65);
  middle(66);  // Beyond the window.
  for (uint32_t number = 3; number <= 65; ++number) middle(number);
  middle(3);
  ExpectNothingMore();
  middle(2);
  EXPECT_RMPP(client_.Receive(), 0x94, kAck, kActive, 0, 65, 129);
  middle(9);
  EXPECT_RMPP(client_.Receive(), 0x94, kAck, kActive, 0, 65, 129);
  for (int time = 0; time < 2; ++time) {
    Ask(WithRmpp(head, kData, kLast, 66, 27));
    EXPECT_RMPP(client_.Receive(), 0x94, kAck, kActive, 0, 66, 129);
  }
  EXPECT_EQ(server_.Receive().bytes.size(), kSaData + 65 * 200 + 7);
  ExpectNothingMore();
}

TEST_F(UmadRulesTest, TurnsADoubleSidedTransferRound) {
  Connect(Rmpp::kKernel, Rmpp::kUser);
  ASSERT_EQ(client_.Send(asker_, AsTransfer(MakeMad(kSa, kGetMulti, 1), {}), kAwaitReply), 0);
  const auto only = server_.Receive();
  EXPECT_RMPP(only, 0x14, kData, kActive | kFirst | kLast, 0, 1, 20);
  for (int time = 0; time < 2; ++time) {
    Answer(AckOf(only.mad, 1, 1).bytes);
    EXPECT_RMPP(server_.Receive(), 0x14, kAck, kActive, 0, 0, 1);
  }
}

TEST_F(UmadRulesTest, OpensAResponseWithTheRequestersWindow) {
  Connect(Rmpp::kUser, Rmpp::kKernel);
  const Mad head = MakeMad(kSa, kGetMulti, 1);
  Ask(WithRmpp(head, kData, kFirst | kLast, 1, 20));
  EXPECT_RMPP(client_.Receive(), 0x94, kAck, kActive, 0, 1, 1);
  const Mad request = server_.Receive().mad;
  Ask(WithRmpp(head, kAck, 0, 0, 3));
  ExpectNothingMore();
  Answer(AsTransfer(ResponseTo(request), Pattern(1000)));
  for (uint32_t n : {1, 2, 3}) EXPECT_EQ(client_.Receive().mad.segment(), n);
  ExpectNothingMore();
}

TEST_F(UmadRulesTest, KeepsAMessageThatIsTooLargeForTheBuffer) {
  Connect(Rmpp::kKernel, Rmpp::kKernel);
  const auto table = AsTransfer(ResponseTo(Request(kGetTable, 1)), Pattern(1000));
  Answer(table);
  std::vector<uint8_t> buffer(umad_size() + kMadBytes);
  int length = kMadBytes - 1;
  EXPECT_EQ(umad_recv(client_.fd(), buffer.data(), &length, UmadPort::kPatienceMs), -EINVAL);
  length = kMadBytes;
  EXPECT_EQ(umad_recv(client_.fd(), buffer.data(), &length, 0), -ENOSPC);
  EXPECT_EQ(length, table.size());
  const auto whole = client_.Receive().bytes;
  EXPECT_EQ(std::vector(whole.begin() + kSaData, whole.end()), Pattern(1000));
}

}  // namespace
}  // namespace ibfab::lab
