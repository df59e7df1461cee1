// Operations that fail: the status on both sides, the events, and what is flushed.
#include <sched.h>

#include <thread>

#include "suite.h"

namespace verbs_suite {
namespace {

struct OneSided {
  ibv_wr_opcode opcode;
  unsigned right;
  std::uint32_t length;
};

constexpr OneSided kOneSided[] = {{IBV_WR_RDMA_WRITE, IBV_ACCESS_REMOTE_WRITE, 3000},
                                  {IBV_WR_RDMA_WRITE_WITH_IMM, IBV_ACCESS_REMOTE_WRITE, 64},
                                  {IBV_WR_RDMA_WRITE_WITH_IMM, IBV_ACCESS_REMOTE_WRITE, 3000},
                                  {IBV_WR_RDMA_READ, IBV_ACCESS_REMOTE_READ, 3000},
                                  {IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_ACCESS_REMOTE_ATOMIC, 8},
                                  {IBV_WR_ATOMIC_CMP_AND_SWP, IBV_ACCESS_REMOTE_ATOMIC, 8}};

class Errors : public Verbs {
 protected:
  // The target's memory is untouched, both QPs are in error, and hardware tells the target why.
  void expect_refusal(const End& a, const End& b, const Work& work, const Region& target,
                      ibv_wc_status status, ibv_event_type event_type) {
    const auto before = target.copy(kRegionSize);
    b.receive();
    EXPECT_EQ(a.run(work), refused(work.wr.opcode, status));
    EXPECT_TRUE(a.reaches(IBV_QPS_ERR));
    EXPECT_TRUE(b.reaches(IBV_QPS_ERR));
    EXPECT_TRUE(target.copy(kRegionSize) == before);
    // The immediate is in the last packet, so only a write of one packet has taken the receive.
    if (work.wr.opcode == IBV_WR_RDMA_WRITE_WITH_IMM && work.segments[0].length <= 1024 &&
        status == IBV_WC_REM_ACCESS_ERR) {
      EXPECT_EQ(b.received().status,
                like_soft_roce() ? IBV_WC_REM_ACCESS_ERR : IBV_WC_LOC_ACCESS_ERR);
      EXPECT_FALSE(event(Milliseconds(0)));
    } else if (like_soft_roce()) {
      EXPECT_FALSE(event(Milliseconds(0)));
    } else {
      EXPECT_TRUE(raises(event_type, b.qp));
      EXPECT_EQ(b.received().status, IBV_WC_WR_FLUSH_ERR);
    }
  }

  // `aim` points the request at a target in a way that is not allowed, and returns that target.
  void expect_access_errors(const std::function<Region(Work&, const OneSided&)>& aim) {
    for (const OneSided& operation : kOneSided) {
      if (!has(operation.opcode)) continue;
      SCOPED_TRACE(testing::Message() << "opcode " << operation.opcode);
      const auto [a, b] = pair();
      Work work = a.work(operation.opcode, operation.length);
      const Region target = aim(work, operation);
      expect_refusal(a, b, work, target, IBV_WC_REM_ACCESS_ERR, IBV_EVENT_QP_ACCESS_ERR);
    }
  }

  // Local segments that no operation may use.
  std::vector<ibv_sge> bad_segments() {
    const Region good = region();
    return {{good.address(), 8, good.mr->lkey ^ 1},
            {good.address() - 8, 8, good.mr->lkey},
            good.segment(8, kRegionSize - 4),
            region(kFullAccess, other_pd()).segment(8)};
  }

  // A QP whose peer will never answer.
  End stranded(const Terms& terms) {
    const End alone = end();
    connect(alone, end().qp->qp_num, terms);
    return alone;
  }
};

TEST_F(Errors, WrongRemoteKey) {
  expect_access_errors([&](Work& work, const OneSided&) {
    const Region target = region();
    work.at(target.address(), target.mr->rkey ^ 1);
    return target;
  });
}

TEST_F(Errors, RemoteKeyOfARegionThatIsGone) {
  expect_access_errors([&](Work& work, const OneSided&) {
    const Region target = region();
    work.at(target);
    must(destroy(target.mr), "ibv_dereg_mr");
    return target;
  });
}

TEST_F(Errors, RemoteKeyOfAnotherDomain) {
  expect_access_errors([&](Work& work, const OneSided&) {
    const Region target = region(kFullAccess, other_pd());
    work.at(target);
    return target;
  });
}

TEST_F(Errors, RemoteRegionWithoutTheRight) {
  expect_access_errors([&](Work& work, const OneSided& operation) {
    const Region target = region(kFullAccess & ~operation.right);
    work.at(target);
    return target;
  });
}

TEST_F(Errors, RemoteRangeBeyondEitherEnd) {
  for (const bool before : {true, false}) {
    expect_access_errors([&](Work& work, const OneSided& operation) {
      const Region target = region();
      work.at(before ? target.address() - 8 : target.address(kRegionSize - operation.length + 8),
              target.mr->rkey);
      return target;
    });
  }
}

TEST_F(Errors, TargetQpWithoutTheRight) {
  for (const OneSided& operation : kOneSided) {
    SCOPED_TRACE(testing::Message() << "opcode " << operation.opcode);
    const auto [a, b] = pair({}, {.access = kRemoteAccess & ~operation.right});
    expect_refusal(a, b, a.work(operation.opcode, operation.length).at(b), b,
                   IBV_WC_REM_INV_REQ_ERR, IBV_EVENT_QP_REQ_ERR);
  }
}

TEST_F(Errors, MisalignedAtomicInAList) {
  const auto [a, b] = pair();
  const std::uint64_t before = b.word();
  Work list[] = {a.work(IBV_WR_RDMA_READ, 8).at(b), a.work(IBV_WR_ATOMIC_FETCH_AND_ADD, 8).at(b, 1),
                 a.work(IBV_WR_RDMA_READ, 8).at(b)};
  for (Work& work : list) {
    work.wr.sg_list = work.segments.data();
    work.wr.num_sge = 1;
    work.wr.next = &work == &list[2] ? nullptr : &(&work + 1)->wr;
  }
  ibv_send_wr* refused = nullptr;
  EXPECT_EQ(ibv_post_send(a.qp, &list[0].wr, &refused), like_soft_roce() ? EINVAL : 0);
  EXPECT_EQ(a.sent().status, IBV_WC_SUCCESS);
  if (like_soft_roce()) {
    EXPECT_EQ(refused, &list[1].wr);
  } else {
    EXPECT_EQ(a.sent().status, IBV_WC_REM_INV_REQ_ERR);
    EXPECT_EQ(a.sent().status, IBV_WC_WR_FLUSH_ERR);
    EXPECT_TRUE(raises(IBV_EVENT_QP_REQ_ERR, b.qp));
  }
  EXPECT_EQ(b.word(), before);
}

// Even the rxe driver's extended calls do not look.
TEST_F(Errors, MisalignedAtomic) {
  const auto [a, b] = pair({.extended_operations = IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD});
  ibv_qp_ex* qp = ibv_qp_to_qp_ex(a.qp);
  ibv_wr_start(qp);
  ibv_wr_atomic_fetch_add(qp, b.mr->rkey, b.address(4), 1);
  ibv_wr_set_sge(qp, a.mr->lkey, a.address(), 8);
  ASSERT_EQ(ibv_wr_complete(qp), 0);
  EXPECT_EQ(a.sent().status, IBV_WC_REM_INV_REQ_ERR);
}

TEST_F(Errors, BadLocalSegment) {
  for (const ibv_wr_opcode opcode :
       {IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD}) {
    if (!has(opcode)) continue;
    const std::vector<ibv_sge> segments = bad_segments();
    for (const ibv_sge& segment : segments) {
      const bool bad_key = segment.lkey != segments[1].lkey;
      const auto [a, b] = pair();
      b.receive();
      const bool outgoing = opcode == IBV_WR_SEND || opcode == IBV_WR_RDMA_WRITE;
      const ibv_wc_status cause =
          on_kernel() && outgoing && bad_key ? IBV_WC_LOC_QP_OP_ERR : IBV_WC_LOC_PROT_ERR;
      EXPECT_EQ(a.run(Work(opcode, {segment}).at(b)), outgoing ? unsent(cause) : cause)
          << "opcode " << opcode;
      EXPECT_TRUE(a.reaches(IBV_QPS_ERR));
      EXPECT_TRUE(is_iwarp() ? b.reaches(IBV_QPS_ERR) : b.state() == IBV_QPS_RTS);
    }
  }
}

TEST_F(Errors, ReadIntoARegionThatIsNotWritable) {
  const auto [a, b] = pair();
  const Region fixed = region(0);
  EXPECT_EQ(a.run(Work(IBV_WR_RDMA_WRITE, {fixed.segment(64)}).at(b)), IBV_WC_SUCCESS);
  EXPECT_EQ(a.run(Work(IBV_WR_RDMA_READ, {fixed.segment(64)}).at(b)), IBV_WC_LOC_PROT_ERR);
}

TEST_F(Errors, BadReceiveSegment) {
  std::vector<ibv_sge> segments = bad_segments();
  segments.push_back(region(0).segment(8));
  for (const ibv_sge& segment : segments) {
    const auto [a, b] = pair();
    ASSERT_EQ(b.try_receive({segment}), 0);
    EXPECT_EQ(a.run(a.work(IBV_WR_SEND, 8)), refused(IBV_WR_SEND, IBV_WC_REM_OP_ERR));
    EXPECT_EQ(b.received().status, on_kernel() ? IBV_WC_LOC_QP_OP_ERR : IBV_WC_LOC_PROT_ERR);
    EXPECT_TRUE(b.reaches(IBV_QPS_ERR));
  }
}

TEST_F(Errors, ShortReceive) {
  for (const std::uint32_t room : {0, 63, 2999}) {
    const auto [a, b] = pair();
    const auto beyond = b.copy(64, room);
    b.receive(1, room);
    EXPECT_EQ(a.run(a.work(IBV_WR_SEND, room + 1)),
              refused(IBV_WR_SEND, like_soft_roce() ? IBV_WC_REM_OP_ERR : IBV_WC_REM_INV_REQ_ERR));
    EXPECT_EQ(b.received().status, like_soft_roce() ? IBV_WC_LOC_QP_OP_ERR : IBV_WC_LOC_LEN_ERR);
    EXPECT_TRUE(b.reaches(IBV_QPS_ERR));
    EXPECT_EQ(b.copy(64, room), beyond);
  }
}

TEST_F(Errors, AWriteWithImmediateAndAWrongKeyTakesOneReceiveOfAnSrq) {
  ibv_srq* shared = srq(4);
  const auto [a, b] = pair({}, {}, Shape{.srq = shared});
  const auto [c, d] = pair({}, {}, Shape{.srq = shared});
  for (const std::uint64_t id : {1, 2}) b.receive(id);
  EXPECT_EQ(a.run(a.work(IBV_WR_RDMA_WRITE_WITH_IMM).at(b.address(), b.mr->rkey ^ 1)),
            IBV_WC_REM_ACCESS_ERR);
  const ibv_wc failed = b.received();
  EXPECT_EQ(failed.wr_id, 1U);
  EXPECT_EQ(failed.status, like_soft_roce() ? IBV_WC_REM_ACCESS_ERR : IBV_WC_LOC_ACCESS_ERR);
  EXPECT_EQ(c.run(c.work()), IBV_WC_SUCCESS);
  EXPECT_EQ(d.received().wr_id, 2U);
}

TEST_F(Errors, AKeyThatCannotBeInvalidatedDrawsNoNak) {
  const auto [a, b] = pair({}, {.timeout = 14, .retry_count = 2});
  b.receive();
  a.post(a.work(IBV_WR_SEND_WITH_INV).invalidating(window(IBV_MW_TYPE_1)->rkey));
  EXPECT_EQ(b.received().status, like_soft_roce() ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_LOC_ACCESS_ERR);
  EXPECT_TRUE(b.reaches(IBV_QPS_ERR));
  EXPECT_EQ(a.sent().status,
            like_soft_roce() || is_iwarp() ? IBV_WC_SUCCESS : IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Errors, UcDropsAWriteThatItMayNotDoAndGoesOn) {
  for (const ibv_wr_opcode opcode : {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM}) {
    const auto [a, b] = pair({.type = IBV_QPT_UC});
    const Region target = region(IBV_ACCESS_LOCAL_WRITE);
    const auto before = target.copy(64);
    b.receive(1);
    EXPECT_EQ(a.run(a.work(opcode).at(target)), IBV_WC_SUCCESS);
    EXPECT_EQ(a.run(a.work(IBV_WR_SEND, 5)), IBV_WC_SUCCESS);
    const ibv_wc got = b.received();
    EXPECT_EQ(std::tuple(got.wr_id, got.status, got.byte_len), std::tuple(1U, IBV_WC_SUCCESS, 5U));
    EXPECT_EQ(target.copy(64), before);
    EXPECT_TRUE(raises_nothing());
  }
}

TEST_F(Errors, UcAndUdDropAMessageThatIsTooLongForItsReceive) {
  for (const ibv_qp_type type : {IBV_QPT_UC, IBV_QPT_UD}) {
    for (const bool shared : {false, true}) {
      SCOPED_TRACE(testing::Message() << "QP type " << type << ", SRQ " << shared);
      const auto [a, b] = pair({.type = type}, {}, Shape{type, 16, 64, shared ? srq(4) : nullptr});
      for (const std::uint64_t id : {1, 2}) b.receive(id, 100);
      const std::uint32_t header = type == IBV_QPT_UD ? kGrhSize : 0;
      for (const std::uint32_t length : {101 - header, 100 - header}) {
        EXPECT_EQ(a.run(a.work(IBV_WR_SEND, length).to(address_handle(gid), b.qp->qp_num)),
                  IBV_WC_SUCCESS);
      }
      if (like_soft_roce() && !(on_later_kernel() && type == IBV_QPT_UD)) {
        EXPECT_EQ(b.received().status, IBV_WC_LOC_QP_OP_ERR);
        EXPECT_TRUE(b.reaches(IBV_QPS_ERR));
        continue;
      }
      if (shared) {
        EXPECT_EQ(b.received().status, on_kernel() ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_LOC_LEN_ERR);
      }
      const ibv_wc got = b.received();
      EXPECT_EQ(std::tuple(got.wr_id, got.status, got.byte_len),
                std::tuple(shared ? 2U : 1U, IBV_WC_SUCCESS, 100U));
      EXPECT_EQ(b.state(), IBV_QPS_RTS);
    }
  }
}

TEST_F(Errors, ABadReceiveSegmentBreaksUcAndUdToo) {
  for (const ibv_qp_type type : {IBV_QPT_UC, IBV_QPT_UD}) {
    const auto [a, b] = pair({.type = type});
    ASSERT_EQ(b.try_receive({region(0).segment(200)}), 0);
    EXPECT_EQ(a.run(a.work().to(address_handle(gid), b.qp->qp_num)), IBV_WC_SUCCESS);
    EXPECT_EQ(b.received().status, on_kernel() ? IBV_WC_LOC_QP_OP_ERR : IBV_WC_LOC_PROT_ERR);
    EXPECT_TRUE(b.reaches(IBV_QPS_ERR));
  }
}

TEST_F(Errors, OperationThatTheServiceLacks) {
  for (const ibv_wr_opcode opcode : {IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD}) {
    const auto [a, b] = pair({.type = IBV_QPT_UC});
    EXPECT_EQ(a.run(a.work(opcode, 8).at(b)), unsent(IBV_WC_LOC_QP_OP_ERR));
  }
}

TEST_F(Errors, PathMtusThatDisagree) {
  const End a = end();
  const End b = end();
  connect(a, b.qp->qp_num, {.mtu = IBV_MTU_1024});
  connect(b, a.qp->qp_num, {.mtu = IBV_MTU_256});
  b.receive();
  EXPECT_EQ(a.run(a.work(IBV_WR_SEND, 3000)),
            on_kernel() && !on_later_kernel() ? IBV_WC_SUCCESS : IBV_WC_REM_INV_REQ_ERR);
}

TEST_F(Errors, RnrRetriesRunOut) {
  for (const std::uint8_t retries : {std::uint8_t{0}, std::uint8_t{3}}) {
    const auto [a, b] = pair({}, {.rnr_retry = retries});
    EXPECT_EQ(a.run(a.work()), IBV_WC_RNR_RETRY_EXC_ERR);
    EXPECT_TRUE(a.reaches(IBV_QPS_ERR));
    EXPECT_EQ(b.state(), IBV_QPS_RTS);
  }
}

TEST_F(Errors, RetriesRunOut) {
  const End a = stranded({.timeout = 8, .retry_count = 2});
  EXPECT_EQ(a.run(a.work()), IBV_WC_RETRY_EXC_ERR);
  EXPECT_TRUE(a.reaches(IBV_QPS_ERR));
}

TEST_F(Errors, SevenRetriesAreEndlessOnlyOnSoftRoce) {
  const End a = stranded({.timeout = 8, .retry_count = 7});  // 1 ms each
  a.post(a.work());
  if (like_soft_roce()) {
    EXPECT_FALSE(try_completion(a.send_cq, Milliseconds(200)));
  } else {
    EXPECT_EQ(a.sent().status, IBV_WC_RETRY_EXC_ERR);
  }
}

TEST_F(Errors, ARetryReachesAPeerThatGetsReadyLate) {
  const End a = end();
  const End b = end();
  connect(a, b.qp->qp_num, {.timeout = 16});
  a.post(a.work(IBV_WR_RDMA_WRITE).at(b));
  connect(b, a.qp->qp_num);
  EXPECT_EQ(a.sent().status, IBV_WC_SUCCESS);
}

TEST_F(Errors, WhatFollowsAFailureIsFlushedInOrderSignalledOrNot) {
  const auto [a, b] = pair();
  for (const std::uint64_t id : {11, 12}) a.receive(id);
  a.post(a.work().id(1));  // Holds the others back until there is a receive.
  a.post(a.work(IBV_WR_RDMA_WRITE).at(b.address(), 0).id(2).flags(0));
  a.post(a.work(IBV_WR_RDMA_WRITE).at(b).id(3).flags(0));
  b.receive();
  const auto outcome = [](const ibv_wc& wc) {
    return std::pair<int, ibv_wc_status>(wc.wr_id, wc.status);
  };
  EXPECT_EQ(outcome(a.sent()), std::pair(1, IBV_WC_SUCCESS));
  EXPECT_EQ(outcome(a.sent()), std::pair(2, IBV_WC_REM_ACCESS_ERR));
  EXPECT_EQ(outcome(a.sent()), std::pair(3, IBV_WC_WR_FLUSH_ERR));
  EXPECT_EQ(outcome(a.received()), std::pair(11, IBV_WC_WR_FLUSH_ERR));
  EXPECT_EQ(outcome(a.received()), std::pair(12, IBV_WC_WR_FLUSH_ERR));
  a.post(a.work().id(4));
  EXPECT_EQ(outcome(a.sent()), std::pair(4, IBV_WC_WR_FLUSH_ERR));
}

TEST_F(Errors, AReceivePostedAfterTheErrorIsFlushedOnlyByHardware) {
  const auto [a, b] = pair();
  a.receive(1);
  a.move_to(IBV_QPS_ERR);
  EXPECT_EQ(a.received().wr_id, 1U);
  EXPECT_FALSE(try_completion(a.receive_cq));
  a.receive(2);
  if (like_soft_roce()) {
    EXPECT_FALSE(try_completion(a.receive_cq));
    return;
  }
  EXPECT_EQ(a.received().status, IBV_WC_WR_FLUSH_ERR);
  if (is_iwarp()) return;  // Where a QP cannot be connected again by hand

  // Also one that is posted while another thread is still putting the QP in error.
  for (int round = 0; round < 20; ++round) {
    a.move_to(IBV_QPS_RESET);
    connect(a, b.qp->qp_num);
    a.receive(3);
    const std::jthread breaker([&end = a] { end.move_to(IBV_QPS_ERR); });
    ASSERT_EQ(a.received().wr_id, 3U);
    a.receive(4);
    ASSERT_EQ(a.received().wr_id, 4U);
  }
}

// A flush races with the program's next call, and on a busy machine it can win many times over.
class Flushes : public Verbs {
 protected:
  // The kernel flushes on a thread of its own, which on one core may always preempt an ordinary
  // one.
  Flushes() { schedule_as(SCHED_FIFO); }
  ~Flushes() override { schedule_as(SCHED_OTHER); }
  static void schedule_as(int policy) {
    const sched_param lowest{sched_get_priority_min(policy)};
    if (on_kernel()) sched_setscheduler(0, policy, &lowest);
  }

  // Whether, in any round, the flush had not come. Each begins with a send and a receive waiting.
  bool sometimes(const std::function<bool(const End&)>& finds_nothing, const Shape& shape = {}) {
    for (int round = 0; round < 1000; ++round) {
      const auto [a, b] = pair(shape, {}, Shape{});
      a.receive(1);
      a.post(a.work().id(2));
      if (finds_nothing(a)) return true;
    }
    return false;
  }
  static bool is_empty(ibv_cq* cq) {
    ibv_wc wc{};
    return ibv_poll_cq(cq, 1, &wc) == 0;
  }
  static bool is_flushed(const ibv_wc& wc, std::uint64_t id) {
    return wc.status == IBV_WC_WR_FLUSH_ERR && wc.wr_id == id;
  }
};

TEST_F(Flushes, ComeAfterTheCallHasReturned) {
  EXPECT_TRUE(sometimes([](const End& a) {
    a.move_to(IBV_QPS_ERR);
    if (!is_empty(a.receive_cq) || !is_empty(a.send_cq)) return false;
    EXPECT_TRUE(is_flushed(a.received(), 1));
    EXPECT_TRUE(is_flushed(a.sent(), 2));
    return true;
  }));
}

TEST_F(Flushes, OfWhatIsPostedAfterTheErrorComeLaterToo) {
  EXPECT_TRUE(sometimes([](const End& a) {
    a.move_to(IBV_QPS_ERR);
    a.post(a.work().id(3));
    EXPECT_TRUE(is_flushed(a.received(), 1));
    for (const int id : {2, 3}) EXPECT_TRUE(is_flushed(a.sent(), id));
    if (like_soft_roce()) return true;  // Which flushes a send in the call, and a receive never
    a.receive(4);
    a.post(a.work().id(5));
    return is_empty(a.receive_cq) && is_empty(a.send_cq) && is_flushed(a.received(), 4) &&
           is_flushed(a.sent(), 5);
  }));
}

TEST_F(Flushes, WakeAProgramThatSleeps) {
  ibv_comp_channel* channel = completion_channel();
  const auto [a, b] = pair({.channel = channel});
  a.receive(1);
  ASSERT_EQ(ibv_req_notify_cq(a.receive_cq, 0), 0);
  a.move_to(IBV_QPS_ERR);
  EXPECT_TRUE(is_readable(channel->fd, kPatience));
  EXPECT_TRUE(is_flushed(a.received(), 1));
}

TEST_F(Flushes, AreLostToAResetOrADestroyThatComesFirst) {
  if (on_later_kernel()) GTEST_SKIP() << "Linux 6.12 has not been seen to lose them";
  for (const bool destroys : {false, true}) {
    EXPECT_TRUE(sometimes([&](const End& a) {
      a.move_to(IBV_QPS_ERR);
      destroys ? must(destroy(a.qp), "ibv_destroy_qp") : a.move_to(IBV_QPS_RESET);
      return !try_completion(a.receive_cq) && is_empty(a.send_cq);
    }));
  }
}

TEST_F(Flushes, ComeBeforeLastWqeReached) {
  EXPECT_TRUE(sometimes(
      [&](const End& a) {
        a.move_to(IBV_QPS_ERR);
        const bool later = !is_readable(context->async_fd, Milliseconds(0));
        if (on_later_kernel()) {
          return raises(IBV_EVENT_QP_LAST_WQE_REACHED, a.qp) && is_flushed(a.sent(), 2);
        }
        if (like_soft_roce()) return is_flushed(a.sent(), 2) && raises_nothing();
        EXPECT_TRUE(raises(IBV_EVENT_QP_LAST_WQE_REACHED, a.qp));
        EXPECT_FALSE(is_empty(a.send_cq));
        return later;
      },
      {.srq = srq(1000)}));
}

TEST_F(Errors, AFailedCompletionHasOnlyItsIdStatusAndQp) {
  const auto [a, b] = pair();
  a.receive(9);
  a.move_to(IBV_QPS_ERR);
  const ibv_wc flushed = a.received();
  EXPECT_EQ(std::tuple(flushed.wr_id, flushed.status, flushed.qp_num),
            std::tuple(9U, IBV_WC_WR_FLUSH_ERR, a.qp->qp_num));
  EXPECT_NE(flushed.opcode, IBV_WC_RECV);
  EXPECT_EQ(flushed.byte_len != 0, kind() == Kind::kStrict);
}

}  // namespace
}  // namespace verbs_suite
