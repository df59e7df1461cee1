// Two QPs on a bench: packets in, packets and completions out, under a virtual clock.
#include <gtest/gtest.h>

#include <cstring>

#include "device/transport/test_bench.h"
#include "device/transport/transitions.h"

namespace fabric::transport {
namespace {

using enum Operation;
using wire::Header;
using wire::Opcode;
using wire::Psn;
using Statuses = std::vector<ibv_wc_status>;
using Events = std::vector<ibv_event_type>;

constexpr std::uint32_t kMtu = Bench::kMtu;
constexpr ibv_wc_status kOk = IBV_WC_SUCCESS;
constexpr ibv_wc_status kFlushed = IBV_WC_WR_FLUSH_ERR;

Statuses statuses(const std::vector<ibv_wc>& completions) {
  Statuses result;
  for (const ibv_wc& wc : completions) result.push_back(wc.status);
  return result;
}

std::vector<Opcode> opcodes(const End& end) {
  std::vector<Opcode> result;
  for (const Flight& flight : end.outbox) result.push_back(flight.header.opcode);
  return result;
}

Psn nth_psn(std::uint32_t n) { return Psn(Bench::kFirstPsn + n - 1); }

// Loses the first packet with this opcode and PSN.
auto once(Opcode opcode, std::uint32_t n) {
  return [=, done = std::make_shared<bool>(false)](const Header& header) {
    return header.opcode == opcode && header.psn == nth_psn(n) && !std::exchange(*done, true);
  };
}
bool everything(const Header& /*header*/) { return true; }
bool nothing(const Header& /*header*/) { return false; }

ibv_qp_attr usual_with(std::uint8_t ibv_qp_attr::*member, std::uint8_t value) {
  ibv_qp_attr attributes = Bench::kUsual;
  attributes.*member = value;
  return attributes;
}

std::uint64_t word_at(const End& end, std::uint32_t offset) {
  std::uint64_t word = 0;
  std::memcpy(&word, &end.bytes[offset], sizeof word);
  return word;
}

TEST(Transfer, ASendIsCutAtTheMtuAndAcknowledgedOnce) {
  Bench bench;
  bench.b.post_receive(0, 1000);
  SendRequest request = bench.a.request(kSendImmediate, 0, 2 * kMtu + 1);
  request.immediate = 0x01020304;
  bench.a.post(request);
  EXPECT_EQ(opcodes(bench.a),
            (std::vector{Opcode::kSendFirst, Opcode::kSendMiddle, Opcode::kSendLastImmediate}));
  while (!bench.a.outbox.empty()) bench.deliver(bench.a, bench.take(bench.a));
  EXPECT_EQ(opcodes(bench.b), std::vector{Opcode::kAcknowledge});
  EXPECT_TRUE(bench.a.sent.empty());

  bench.carry();
  EXPECT_EQ(statuses(bench.a.sent), Statuses{kOk});
  ASSERT_EQ(statuses(bench.b.received), Statuses{kOk});
  EXPECT_EQ(bench.b.received[0].byte_len, 2 * kMtu + 1);
  EXPECT_EQ(bench.b.received[0].imm_data, htobe32(0x01020304));
  EXPECT_TRUE(bench.a.same(bench.b, 0, 2 * kMtu + 1));
  EXPECT_FALSE(bench.a.same(bench.b, 2 * kMtu + 1, 1));
}

TEST(Transfer, NoBytesNeedNoKey) {
  Bench bench;
  for (const Operation operation : {kWrite, kRead}) {
    SendRequest request = bench.a.request(operation, 0, 0);
    request.key = wire::Key{0};
    bench.a.post(request);
  }
  bench.carry();
  EXPECT_EQ(statuses(bench.a.sent), (Statuses{kOk, kOk}));
}

TEST(Transfer, ReadsKeepToTheirLimitAndAFenceWaitsForThem) {
  Bench bench(usual_with(&ibv_qp_attr::max_rd_atomic, 2));
  for (std::uint32_t i = 0; i < 3; ++i) bench.a.post(kRead, i * 600, 600);
  SendRequest fenced = bench.a.request(kWrite, 2000, 8);
  fenced.flags |= IBV_SEND_FENCE;
  bench.a.post(fenced);
  EXPECT_EQ(opcodes(bench.a), (std::vector{Opcode::kReadRequest, Opcode::kReadRequest}));
  bench.carry([&](const Header& header) {
    EXPECT_TRUE(header.opcode != Opcode::kWriteOnly || bench.a.sent.size() == 3);
    return false;
  });
  EXPECT_EQ(statuses(bench.a.sent), Statuses(4, kOk));
  EXPECT_TRUE(bench.a.same(bench.b, 0, 1800));
}

TEST(Transfer, AFullLinkPushesBackAndAnswersStayInOrder) {
  Bench bench;
  bench.a.room = bench.b.room = 2;
  bench.a.post(kRead, 0, 10 * kMtu);
  bench.a.post(kWrite, 4096, 10 * kMtu);
  EXPECT_EQ(bench.a.outbox.size(), 2U);
  bench.carry();
  EXPECT_EQ(statuses(bench.a.sent), (Statuses{kOk, kOk}));
  EXPECT_TRUE(bench.a.same(bench.b, 0, 10 * kMtu));
  EXPECT_FALSE(bench.clock.earliest());
}

TEST(Transfer, UnsignalledSendsKeepTheirSlotsUntilOneCompletes) {
  Bench bench;
  SendRequest quiet = bench.a.request(kWrite, 0, 8);
  quiet.flags = 0;
  bench.a.post(quiet);
  bench.carry();
  EXPECT_EQ(bench.a.slots_released, 0U);
  bench.a.post(kWrite, 0, 8);
  bench.carry();
  EXPECT_EQ(bench.a.slots_released, 2U);
  EXPECT_EQ(bench.a.sent.size(), 1U);
}

TEST(Loss, ASlowPeerStartsNoTimeout) {
  Bench bench;
  bench.a.post(kWrite, 0, 8);
  EXPECT_FALSE(bench.clock.advance());
  EXPECT_EQ(bench.a.outbox.size(), 1U);
}

TEST(Loss, AGapIsRepairedByOneNakWithoutWaiting) {
  Bench bench;
  bench.a.post(kWrite, 0, 5 * kMtu);
  int naks = 0;
  bench.settle([&, second = once(Opcode::kWriteMiddle, 2)](const Header& header) {
    naks += header.syndrome == wire::Syndrome::kSequenceError ? 1 : 0;
    return second(header);
  });
  EXPECT_EQ(naks, 1);
  EXPECT_EQ(bench.elapsed(), Duration::zero());
  EXPECT_TRUE(bench.a.same(bench.b, 0, 5 * kMtu));
}

TEST(Loss, ALostAckCostsOneTimeoutAndNoSecondDelivery) {
  Bench bench;
  bench.b.post_receive(0, 8);
  bench.b.post_receive(8, 8);
  bench.a.post(kSend, 0, 8);
  bench.settle(once(Opcode::kAcknowledge, 1));
  EXPECT_EQ(bench.elapsed(), wire::timeout_duration(14));
  EXPECT_EQ(statuses(bench.a.sent), Statuses{kOk});
  EXPECT_EQ(bench.b.received.size(), 1U);
}

TEST(Loss, ALateAckLetsGoWhatWaitedBehindItsRequest) {
  Bench bench;
  End& a = bench.a;
  const wire::Key brief = a.memory.add_region(End::kDomain, a.bytes, 0, End::kAllAccess);
  const ibv_sge segment{0, 8, wire::raw(brief)};
  SendRequest second = a.request(Operation::kWrite, 0, 8);
  second.segments = {&segment, 1};
  a.post(Operation::kWrite, 0, 8);
  a.post(second);
  while (!a.outbox.empty()) bench.deliver(a, bench.take(a));
  bench.lose(bench.b, bench.take(bench.b));
  const Flight late = bench.take(bench.b);

  // The second cannot be sent again, and the third waits behind it.
  a.memory.remove(brief);
  bench.clock.advance();
  a.post(Operation::kWrite, 0, 8);
  a.outbox.clear();
  bench.deliver(bench.b, late);
  bench.carry();
  EXPECT_EQ(a.sent.size(), 3U);
}

TEST(Loss, AReadAsksAgainOnlyForWhatIsMissing) {
  Bench bench;
  bench.a.post(kRead, 0, 4 * kMtu);
  std::vector<std::uint32_t> asked;
  bench.settle([&, third = once(Opcode::kReadResponseMiddle, 3)](const Header& header) {
    if (header.opcode == Opcode::kReadRequest) asked.push_back(header.length);
    return third(header);
  });
  EXPECT_EQ(asked, (std::vector{4 * kMtu, 2 * kMtu}));
  EXPECT_TRUE(bench.a.same(bench.b, 0, 4 * kMtu));
}

TEST(Loss, DataThatOvertookALatePacketIsAskedForAgain) {
  Bench bench;
  bench.a.post(kRead, 0, 2 * kMtu);
  bench.carry(once(Opcode::kReadRequest, 1));
  bench.clock.advance();  // In a retry, a gap does not make the requester go back at once.
  bench.deliver(bench.a, bench.take(bench.a));
  const Flight late = bench.take(bench.b);
  bench.lose(bench.b, late);
  bench.deliver(bench.b, bench.take(bench.b));
  bench.deliver(bench.b, late);
  bench.settle(nothing);
  EXPECT_EQ(statuses(bench.a.sent), Statuses{kOk});
}

TEST(Loss, OldDataDoesNotMakeUpForALostRead) {
  Bench bench;
  bench.a.post(kRead, 0, 2 * kMtu);
  bench.deliver(bench.a, bench.take(bench.a));
  const Flight late = bench.take(bench.b);
  bench.carry(everything);
  bench.clock.advance();
  bench.carry(everything);  // The second request.
  bench.deliver(bench.b, late);
  bench.settle(nothing);
  EXPECT_EQ(statuses(bench.a.sent), Statuses{kOk});
}

TEST(Loss, AnAtomicHappensOnceAndItsAnswerIsReplayed) {
  Bench bench;
  const std::uint64_t before = word_at(bench.b, 0);
  SendRequest add = bench.a.request(kFetchAdd, 0, 8);
  add.atomic.operand = 5;
  bench.a.post(add);
  bench.a.post(kWrite, 64, 8);  // Its ACK must not complete the atomic.
  bench.settle(once(Opcode::kAtomicAcknowledge, 1));
  EXPECT_EQ(statuses(bench.a.sent), (Statuses{kOk, kOk}));
  EXPECT_EQ(word_at(bench.a, 0), before);
  EXPECT_EQ(word_at(bench.b, 0), before + 5);
}

TEST(Loss, APartitionExhaustsTheRetriesThenFlushesInOrder) {
  Bench bench;
  bench.a.post_receive(0, 8);
  for (int i = 0; i < 3; ++i) bench.a.post(kWrite, 0, 8);
  bench.settle(everything);
  EXPECT_EQ(bench.elapsed(), 8 * wire::timeout_duration(14) + QueuePair::kFlushDelay);
  EXPECT_EQ(statuses(bench.a.sent), (Statuses{IBV_WC_RETRY_EXC_ERR, kFlushed, kFlushed}));
  EXPECT_EQ(bench.a.sent[2].wr_id, 3U);
  EXPECT_EQ(statuses(bench.a.received), Statuses{kFlushed});
  EXPECT_EQ(bench.b.qp.state(), IBV_QPS_RTS);

  bench.a.post(kWrite, 0, 8);
  bench.a.post_receive(8, 8);
  bench.a.qp.look_at_receives();
  EXPECT_EQ(bench.a.sent.size() + bench.a.received.size(), 4U);
  bench.clock.advance();
  EXPECT_EQ(bench.a.sent.size(), 4U);
  EXPECT_EQ(bench.a.received.size(), 2U);
}

TEST(Loss, SoftRoceRetriesForEverAtSeven) {
  Bench bench(Bench::kUsual, {.seven_retries_are_endless = true});
  bench.a.post(kWrite, 0, 8);
  int losses = 0;
  bench.settle([&](const Header&) { return ++losses <= 100; });
  EXPECT_EQ(statuses(bench.a.sent), Statuses{kOk});
}

TEST(Loss, EndsWithDifferentPsnsTimeOut) {
  for (const std::uint32_t offset : {1000U, -1000U}) {
    ibv_qp_attr attributes = Bench::kUsual;
    attributes.rq_psn += offset;
    Bench bench(attributes);
    bench.a.post(kWrite, 0, 8);
    bench.settle(nothing);
    EXPECT_EQ(statuses(bench.a.sent), Statuses{IBV_WC_RETRY_EXC_ERR}) << offset;
  }
}

TEST(NotReady, ASendWaitsForItsReceive) {
  Bench bench;
  bench.a.post(kSend, 0, 3 * kMtu);
  for (int i = 0; i < 20; ++i) {
    bench.carry();
    ASSERT_TRUE(bench.clock.advance());
  }
  bench.b.post_receive(0, 3 * kMtu);
  bench.settle(nothing);
  EXPECT_EQ(bench.elapsed(), 20 * wire::rnr_duration(12));
  EXPECT_EQ(statuses(bench.b.received), Statuses{kOk});
}

TEST(NotReady, FewerThanSevenRetriesRunOut) {
  Bench bench(usual_with(&ibv_qp_attr::rnr_retry, 2));
  bench.a.post(kWriteImmediate, 0, 8);
  bench.settle(nothing);
  EXPECT_EQ(bench.elapsed(), 2 * wire::rnr_duration(12) + QueuePair::kFlushDelay);
  EXPECT_EQ(statuses(bench.a.sent), Statuses{IBV_WC_RNR_RETRY_EXC_ERR});
}

TEST(Errors, AWritePastItsRegionChangesNothingAndBreaksBothEnds) {
  Bench bench;
  SendRequest request = bench.a.request(kWrite, 0, 2 * kMtu);
  request.address = End::kSize - 2 * kMtu + 1;
  const auto before = bench.b.bytes;
  bench.a.post(request);
  bench.settle(nothing);
  EXPECT_EQ(statuses(bench.a.sent), Statuses{IBV_WC_REM_ACCESS_ERR});
  EXPECT_EQ(bench.b.events, Events{IBV_EVENT_QP_ACCESS_ERR});
  EXPECT_EQ(bench.b.qp.state(), IBV_QPS_ERR);
  EXPECT_EQ(bench.b.bytes, before);
}

TEST(Errors, AUcPacketThatAsksForAnAckGetsNone) {
  for (const Operation operation : {Operation::kSend, Operation::kWriteImmediate}) {
    Bench bench(Bench::kUsual, {}, wire::Service::kUc);
    bench.b.post_receive(0, 8);
    bench.a.post(operation, 0, 8);
    Flight flight = bench.take(bench.a);
    flight.header.ack_request = true;
    bench.deliver(bench.a, flight);
    EXPECT_EQ(bench.b.received.size(), 1U);
    EXPECT_TRUE(bench.b.outbox.empty());
  }
}

TEST(Errors, AKeyRevokedInTheMiddleOfARead) {
  Bench bench;
  bench.b.room = 2;
  bench.a.post(kRead, 0, 8 * kMtu);
  bench.deliver(bench.a, bench.take(bench.a));
  bench.b.memory.remove(bench.b.key);
  bench.settle(nothing);
  EXPECT_EQ(statuses(bench.a.sent), Statuses{IBV_WC_REM_ACCESS_ERR});
}

TEST(Errors, AShortReceiveOnHardwareAndOnSoftRoce) {
  for (const bool soft : {false, true}) {
    Bench bench(Bench::kUsual, {.soft_roce_responder = soft});
    bench.b.post_receive(0, 7);
    bench.b.post_receive(8, 8);
    bench.a.post(kSend, 0, 8);
    bench.settle(nothing);
    EXPECT_EQ(statuses(bench.b.received),
              (Statuses{soft ? IBV_WC_LOC_QP_OP_ERR : IBV_WC_LOC_LEN_ERR, kFlushed}));
    EXPECT_EQ(statuses(bench.a.sent), Statuses{soft ? IBV_WC_REM_OP_ERR : IBV_WC_REM_INV_REQ_ERR});
  }
}

TEST(Errors, AnInvalidPacketInTheMiddleOfASendFailsItsReceiveAndRaisesNothing) {
  Bench bench;
  bench.b.post_receive(0, 4 * kMtu);
  bench.a.post(kSend, 0, 3 * kMtu);
  bench.a.outbox.at(1).payload.pop_back();
  bench.settle(nothing);
  EXPECT_EQ(statuses(bench.a.sent), Statuses{IBV_WC_REM_INV_REQ_ERR});
  EXPECT_EQ(statuses(bench.b.received), Statuses{IBV_WC_REM_INV_REQ_ERR});
  EXPECT_EQ(bench.b.events, Events{});
}

TEST(Errors, AMisalignedAtomicIsAnInvalidRequest) {
  Bench bench;
  bench.a.post(kCompareSwap, 4, 8);
  bench.settle(nothing);
  EXPECT_EQ(statuses(bench.a.sent), Statuses{IBV_WC_REM_INV_REQ_ERR});
  EXPECT_EQ(bench.b.events, Events{IBV_EVENT_QP_REQ_ERR});
}

TEST(Errors, ALocalFaultWaitsForEarlierRequestsAndSendsNothing) {
  Bench bench;
  bench.a.post(kWrite, 0, 8);
  bench.a.post(kWrite, End::kSize - kMtu, 2 * kMtu);
  bench.a.post(kWrite, 0, 8);
  EXPECT_EQ(bench.a.outbox.size(), 1U);
  bench.settle(nothing);
  EXPECT_EQ(statuses(bench.a.sent), (Statuses{kOk, IBV_WC_LOC_PROT_ERR, kFlushed}));
}

TEST(Windows, GrantExactlyTheirRangeToTheirQpUntilInvalidated) {
  Bench bench;
  Memory& memory = bench.b.memory;
  const wire::Key unbound = memory.add_window(End::kDomain, IBV_MW_TYPE_2);
  const wire::Key bound{wire::raw(unbound) + 1};
  SendRequest bind{.operation = kBindWindow, .address = 100, .key = bound};
  bind.bind = {50, unbound, bench.b.key, IBV_ACCESS_REMOTE_WRITE};
  bench.b.post(bind);

  const Accessor owner = bench.b.qp.setup.accessor();
  EXPECT_EQ(memory.find_remote(owner, bound, 100, 50, IBV_ACCESS_REMOTE_WRITE).data,
            &bench.b.bytes[100]);
  EXPECT_FALSE(memory.find_remote(owner, bound, 99, 1, IBV_ACCESS_REMOTE_WRITE));
  EXPECT_FALSE(memory.find_remote(owner, bound, 100, 51, IBV_ACCESS_REMOTE_WRITE));
  EXPECT_FALSE(memory.find_remote(owner, bound, 101, ~0ULL, IBV_ACCESS_REMOTE_WRITE));
  EXPECT_FALSE(memory.find_remote(owner, bound, 100, 1, IBV_ACCESS_REMOTE_READ));
  EXPECT_FALSE(memory.find_remote(owner, unbound, 100, 1, IBV_ACCESS_REMOTE_WRITE));
  EXPECT_FALSE(memory.find_remote({owner.domain, wire::QpNumber{9}}, bound, 100, 1,
                                  IBV_ACCESS_REMOTE_WRITE));
  EXPECT_FALSE(memory.find_remote({Domain{9}, owner.qp}, bound, 100, 1, IBV_ACCESS_REMOTE_WRITE));
  EXPECT_TRUE(memory.has_windows(bench.b.key));

  bench.b.post_receive(0, 8);
  SendRequest invalidate = bench.a.request(kSendInvalidate, 0, 8);
  invalidate.immediate = wire::raw(bound);
  bench.a.post(invalidate);
  bench.carry();
  EXPECT_EQ(bench.b.received.at(0).invalidated_rkey, wire::raw(bound));
  EXPECT_FALSE(memory.find_remote(owner, bound, 100, 1, IBV_ACCESS_REMOTE_WRITE));
  EXPECT_FALSE(memory.has_windows(bench.b.key));
}

TEST(Unreliable, AMessageWithAGapIsDroppedAndItsReceiveServesTheNext) {
  Bench bench(Bench::kUsual, {}, wire::Service::kUc);
  bench.b.post_receive(0, 4 * kMtu);
  bench.a.post(kSend, 0, 3 * kMtu);
  bench.a.post(kSend, 0, 10);
  EXPECT_EQ(statuses(bench.a.sent), (Statuses{kOk, kOk}));
  bench.settle(once(Opcode::kSendMiddle, 2));
  ASSERT_EQ(statuses(bench.b.received), Statuses{kOk});
  EXPECT_EQ(bench.b.received[0].byte_len, 10U);
}

TEST(Unreliable, ASendErrorStopsOnlyTheSendQueue) {
  Bench bench(Bench::kUsual, {}, wire::Service::kUc);
  bench.a.post_receive(0, 8);
  bench.a.post(kRead, 0, 8);
  EXPECT_EQ(statuses(bench.a.sent), Statuses{IBV_WC_LOC_QP_OP_ERR});
  EXPECT_EQ(bench.a.qp.state(), IBV_QPS_SQE);
  bench.b.post(kSend, 0, 8);
  bench.carry();
  EXPECT_EQ(statuses(bench.a.received), Statuses{kOk});
}

TEST(Unreliable, WhatWasPostedInSqeIsFlushedHoweverSoonTheQpRecovers) {
  Bench bench(Bench::kUsual, {}, wire::Service::kUc);
  bench.a.post(kRead, 0, 8);
  bench.a.post(kWrite, 0, 8);
  bench.a.qp.modify({.qp_state = IBV_QPS_RTS}, IBV_QP_STATE);
  bench.a.post(kWrite, 0, 8);
  bench.settle(nothing);
  EXPECT_EQ(statuses(bench.a.sent), (Statuses{IBV_WC_LOC_QP_OP_ERR, kFlushed, kOk}));
}

TEST(States, AnErrorStopsTheQpAtOnceAndFlushesItLater) {
  Bench bench;
  bench.a.room = 1;
  bench.a.post_receive(0, 8);
  for (int i = 0; i < 2; ++i) bench.a.post(kWrite, 0, 8);
  bench.a.qp.modify({.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);
  bench.carry();
  EXPECT_TRUE(bench.a.sent.empty() && bench.a.received.empty());
  EXPECT_EQ(bench.b.qp.query().rq_psn, Bench::kFirstPsn + 1);
  bench.settle(nothing);
  EXPECT_EQ(statuses(bench.a.sent), (Statuses{kFlushed, kFlushed}));
  EXPECT_EQ(statuses(bench.a.received), Statuses{kFlushed});
}

TEST(States, AResetThatOvertakesTheFlushFreesTheSlotsAndCompletesNothing) {
  Bench bench;
  bench.a.post_receive(0, 8);
  bench.a.post(kWrite, 0, 8);
  bench.a.qp.modify({.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);
  bench.a.post(kWrite, 0, 8);
  bench.a.qp.modify({.qp_state = IBV_QPS_RESET}, IBV_QP_STATE);
  EXPECT_FALSE(bench.clock.advance());
  EXPECT_TRUE(bench.a.sent.empty() && bench.a.received.empty());
  EXPECT_EQ(bench.a.slots_released, 2U);
}

TEST(States, DrainingFinishesWhatHasStartedAndHoldsTheRest) {
  Bench bench;
  bench.a.post(kWrite, 0, 8);
  bench.a.qp.modify({.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1},
                    IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY);
  bench.a.post(kWrite, 8, 8);
  EXPECT_TRUE(bench.a.events.empty());
  bench.carry();
  EXPECT_EQ(bench.a.events, Events{IBV_EVENT_SQ_DRAINED});
  EXPECT_EQ(bench.a.sent.size(), 1U);
  bench.a.qp.modify({.qp_state = IBV_QPS_RTS}, IBV_QP_STATE);
  bench.carry();
  EXPECT_EQ(bench.a.sent.size(), 2U);
}

TEST(States, ABadTransitionSaysWhatIsWrong) {
  const auto fault = [](ibv_qp_state from, ibv_qp_state to, unsigned mask) {
    return find_fault(wire::Service::kRc, from, {.qp_state = to, .port_num = 1},
                      IBV_QP_STATE | mask)
        .why;
  };
  constexpr unsigned kInit = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
  EXPECT_EQ(fault(IBV_QPS_RESET, IBV_QPS_INIT, kInit), "");
  EXPECT_EQ(fault(IBV_QPS_RESET, IBV_QPS_RTS, 0), "going from RESET to RTS is not possible");
  EXPECT_EQ(fault(IBV_QPS_INIT, IBV_QPS_RTR, 0), "going from INIT to RTR needs IBV_QP_AV");
  EXPECT_EQ(fault(IBV_QPS_RESET, IBV_QPS_INIT, kInit | IBV_QP_QKEY),
            "going from RESET to INIT does not take IBV_QP_QKEY");
}

}  // namespace
}  // namespace fabric::transport
