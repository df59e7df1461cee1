// A completion that a rule keeps back keeps its place in its work queue and in its CQ.
#include <fabric-sim/gtest.h>

#include "harness/extended_loop.h"

namespace scenarios {
namespace {

// A small QP that is its own peer.
class SmallLoop : public VerbsDevice {
 public:
  explicit SmallLoop(bool with_srq = false, int cq_depth = 64) : VerbsDevice(cq_depth) {
    ibv_qp_init_attr attributes = qp_attributes(IBV_QPT_RC);
    ibv_srq_init_attr shared{.attr = {.max_wr = 7, .max_sge = 1}};
    if (with_srq) attributes.srq = made(ibv_create_srq(pd(), &shared), "ibv_create_srq");
    attributes.cap = {7, 7, 1, 1};
    attributes.sq_sig_all = 0;
    qp_ = made(ibv_create_qp(pd(), &attributes), "ibv_create_qp");
    send_slots = static_cast<int>(attributes.cap.max_send_wr);
    receive_slots = static_cast<int>(with_srq ? shared.attr.max_wr : attributes.cap.max_recv_wr);
    connect_to_itself(qp_);
  }
  ~SmallLoop() {
    ibv_srq* srq = qp_->srq;
    EXPECT_EQ(ibv_destroy_qp(qp_), 0);
    EXPECT_EQ(srq != nullptr ? ibv_destroy_srq(srq) : 0, 0);
  }

  // These post a list, and say how many of it were taken. Every `period`th request is signalled.
  int post(ibv_wr_opcode opcode, int first, int last, int period = 1) {
    std::vector<ibv_send_wr> list;
    for (int n = first; n <= last; ++n) {
      list.push_back({.wr_id = static_cast<std::uint64_t>(n),
                      .opcode = opcode,
                      .send_flags = n % period == 0 ? unsigned{IBV_SEND_SIGNALED} : 0U,
                      .wr = {.rdma = {exposed().address, exposed().key}}});
    }
    return taken(list, ibv_post_send, qp_);
  }
  int write(int first, int last, int period = 1) {
    return post(IBV_WR_RDMA_WRITE, first, last, period);
  }
  int post_receives(int first, int last) {
    std::vector<ibv_recv_wr> list;
    for (int n = first; n <= last; ++n) list.push_back({.wr_id = static_cast<std::uint64_t>(n)});
    return qp_->srq != nullptr ? taken(list, ibv_post_srq_recv, qp_->srq)
                               : taken(list, ibv_post_recv, qp_);
  }

  // Until the device has made so many, and so has freed their slots.
  void awaits_kept(const fabric_sim::Fault& rule, int count) const {
    await("the rule to fire", [&] {
      EXPECT_FALSE(poll().has_value());
      return rule.fired() >= static_cast<std::uint64_t>(count);
    });
  }

  void reset() {
    ibv_qp_attr attributes{.qp_state = IBV_QPS_RESET};
    check_call(ibv_modify_qp(qp_, &attributes, IBV_QP_STATE), "ibv_modify_qp");
    connect_to_itself(qp_);
  }

  int send_slots;
  int receive_slots;

 private:
  template <typename Request, typename Post, typename Queue>
  static int taken(std::vector<Request>& list, Post post, Queue* queue) {
    for (std::size_t i = 1; i < list.size(); ++i) list[i - 1].next = &list[i];
    Request* refused = nullptr;
    const int code = post(queue, list.data(), &refused);
    if (code == 0) return static_cast<int>(list.size());
    EXPECT_EQ(code, ENOMEM);
    return static_cast<int>(refused - list.data());
  }

  ibv_qp* qp_;
};

TEST(Slots, StayTakenUntilTheProgramHasEachCompletion) {
  play({}, [](Partner&) {
    SmallLoop loop;
    const int slots = loop.send_slots;
    fabric_sim::Fault hold("hold-completion op=write");
    ASSERT_EQ(loop.write(1, slots), slots);
    loop.awaits_kept(hold, slots);
    EXPECT_EQ(loop.write(50, 50), 0);
    hold.release();
    loop.completes(1, 2);
    EXPECT_EQ(loop.write(slots + 1, slots + 5), 2) << "and bad_wr names the third";
    hold.remove();
    loop.completes(3, slots + 2);
    loop.stays_empty();
  });
}

TEST(Slots, AreKeptByADelayToo) {
  play({}, [](Partner&) {
    SmallLoop loop;
    const fabric_sim::Fault delay("delay-completion by=1000s");
    ASSERT_EQ(loop.write(1, 3), 3);
    loop.awaits_kept(delay, 3);
    EXPECT_EQ(loop.write(4, 3 + loop.send_slots), loop.send_slots - 3);
    loop.reset();
    EXPECT_EQ(loop.write(1, loop.send_slots), loop.send_slots) << "a reset frees them";
  });
}

TEST(Slots, OfUnsignalledRequestsGoWithTheNextCompletion) {
  play({}, [](Partner&) {
    SmallLoop loop;
    fabric_sim::Fault hold("hold-completion");
    ASSERT_EQ(loop.write(1, 6, 3), 6);
    loop.awaits_kept(hold, 2);
    EXPECT_EQ(loop.write(7, 99, 100), loop.send_slots - 6);
    hold.release();
    loop.completes(3, 3);
    EXPECT_EQ(loop.write(7, 99, 100), 3);
  });
}

TEST(Slots, AreNeverRefusedToAProgramThatCounts) {
  play(fault("delay-completion by=100us rate=30%"), [](Partner&) {
    SmallLoop loop;
    ASSERT_EQ(loop.write(1, loop.send_slots, 3), loop.send_slots);
    for (int done = 3; done < 300; done += 3) {
      loop.completes(done, done);
      ASSERT_EQ(loop.write(done + loop.send_slots - 2, done + loop.send_slots, 3), 3);
    }
  });
}

TEST(Slots, CountWhatWasPostedBeforeTheRule) {
  play({}, [](Partner&) {
    for (const bool with_srq : {false, true}) {
      SCOPED_TRACE(with_srq ? "SRQ" : "receive queue");
      SmallLoop loop(with_srq);
      ASSERT_EQ(loop.post_receives(1, loop.receive_slots), loop.receive_slots);
      fabric_sim::Fault hold("hold-completion op=recv");
      ASSERT_EQ(loop.post(IBV_WR_SEND, 1, 3, 100), 3);
      loop.awaits_kept(hold, 3);
      EXPECT_EQ(loop.post_receives(50, 50), 0);
      hold.release();
      loop.completes(1, 2);
      EXPECT_EQ(loop.post_receives(50, 59), 2);
    }
  });
}

TEST(Slots, LimitABatchOfTheExtendedCalls) {
  play({}, [](Partner&) {
    ExtendedLoop loop;
    const int slots = loop.send_slots();
    fabric_sim::Fault hold("hold-completion");
    ASSERT_EQ(loop.write(1, slots - 2), 0);
    await("the rule to fire", [&] { return loop.is_empty() && hold.fired() != 0; });
    EXPECT_EQ(loop.write(21, 23), ENOMEM);
    EXPECT_EQ(loop.write(31, 32), 0);
    EXPECT_EQ(loop.write(41), ENOMEM);
    hold.remove();
    EXPECT_EQ(loop.status_of(slots - 2), IBV_WC_SUCCESS);
    EXPECT_EQ(loop.status_of(32), IBV_WC_SUCCESS);
  });
}

TEST(Slots, InTheCqRunOutToo) {
  play({}, [](Partner&) {
    SmallLoop loop(false, 2);
    const int room = loop.cq()->cqe;
    const fabric_sim::Fault hold("hold-completion");
    for (int n = 1; n <= room; ++n) {
      ASSERT_EQ(loop.write(n, n), 1);
      loop.awaits_kept(hold, n);
    }
    loop.raises_nothing();
    ASSERT_EQ(loop.write(room + 1, room + 1), 1);
    await("the overrun", [&] { return !loop.poll() && readable(loop.context()->async_fd); });
    EXPECT_EQ(loop.next_async_event(), IBV_EVENT_CQ_ERR);
  });
}

}  // namespace
}  // namespace scenarios
