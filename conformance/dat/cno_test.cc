// Consumer notification objects and their proxy agents.
#include <poll.h>

#include "harness/suite.h"

namespace conformance {
namespace {

struct Cno : OneIa {
  void is_triggered_by(DAT_EVD_HANDLE expected, Where where = {}) const {
    DAT_EVD_HANDLE got = ia.pz;
    // DAT names no return for a wait that ends with a null EVD.
    if (Result result = dat::cno_wait(cno, patience(), &got, where); !expected && !beyond_dat()) {
      if (result.type() == DAT_QUEUE_EMPTY) fail("the waiter slept on", where);
    }
    if (got != expected) fail("the CNO names another EVD", where);
  }

  void is_not_triggered(Where where = {}) const {
    DAT_EVD_HANDLE got = ia.pz;
    dat::cno_wait(cno, kMoment, &got, where).gives(DAT_QUEUE_EMPTY);
    if (got) fail("a timeout must yield a null EVD", where);
  }

  DAT_OS_WAIT_PROXY_AGENT agent() {
    return {this, [](DAT_PVOID data, DAT_EVD_HANDLE from) {
              static_cast<Cno*>(data)->agent_saw = from;
              ++static_cast<Cno*>(data)->agent_calls;
            }};
  }

  DAT_OS_WAIT_PROXY_AGENT queried_agent() const {
    DAT_CNO_PARAM param{};
    dat::cno_query(cno, DAT_CNO_FIELD_ALL, &param);
    EXPECT_EQ(param.ia_handle, ia.handle);
#if SUITE_DAT == 2
    return param.proxy_type == DAT_PROXY_TYPE_AGENT ? param.proxy.agent : kNoAgent;
#else
    return param.agent;
#endif
  }

  DAT_CNO_HANDLE cno = ia.new_cno();
  Evd evd = ia.new_evd(DAT_EVD_SOFTWARE_FLAG, 8, cno);
  std::atomic<DAT_EVD_HANDLE> agent_saw = this;
  std::atomic<int> agent_calls = 0;
};

OUR_CHOICE(Cno, CallsCheckTheirArguments) {
  const DAT_OS_WAIT_PROXY_AGENT no_function{this, nullptr};
  DAT_HANDLE out = nullptr;
  dat::cno_create(ia, no_function, &out).gives(bad_argument(2));
  dat::cno_create(ia, kNoAgent, nullptr).gives(bad_argument(3));
  dat::cno_modify_agent(cno, no_function).gives(bad_argument(2));
  dat::cno_wait(cno, 0, nullptr).gives(bad_argument(3));
  dat::evd_modify_cno(evd, ia.pz).gives(bad_handle(DAT_INVALID_HANDLE_CNO));
}

REQUIRED(Cno, TheTriggerIsStickyAndTakenOnce) {
  is_not_triggered();
  evd.post(1);
  is_triggered_by(evd);
  is_not_triggered();
  evd.yields(1);
}

REQUIRED(Cno, AnyOfItsEvdsWakesAWaiter) {
  const Evd second = ia.new_evd(DAT_EVD_SOFTWARE_FLAG, 8, cno);
  const Sleeper waiter([&] { is_triggered_by(second); });
  second.post(1);
}

REQUIRED(Cno, OneTriggerWakesOneOfTwoWaiters) {
  std::atomic<int> woken = 0;
  const auto wait = [&] {
    is_triggered_by(evd);
    ++woken;
  };
  const Sleeper first(wait);
  const Sleeper second(wait);
  evd.post(1);
  eventually([&] { return woken > 0; });
  usleep(kMoment);
  EXPECT_EQ(woken, 1);
  evd.post(2);
}

REQUIRED(Cno, ADisabledEvdDoesNotTrigger) {
  dat::evd_disable(evd);
  evd.post(1);
  is_not_triggered();
  evd.yields(1);
  dat::evd_enable(evd);
  evd.post(2);
  is_triggered_by(evd);
}

REQUIRED(Cno, AnUnwaitableEvdStillTriggers) {
  dat::evd_set_unwaitable(evd);
  evd.post(1);
  is_triggered_by(evd);
}

OUR_CHOICE(Cno, MakingAnEvdUnwaitableHandsItsEventsToTheCnoAtOnce) {
  const Sleeper waiter([&] { wait_for_ever(evd, 3).gives(DAT_INVALID_STATE); });
  evd.post(1);
  dat::evd_set_unwaitable(evd);
  DAT_EVENT event{};
  dat::evd_dequeue(evd, &event);  // whether or not the waiter has woken
  is_triggered_by(evd);
  evd.post(2);
  is_triggered_by(evd);
  dat::evd_free(evd);
}

OUR_CHOICE(Cno, ATriggerOutlivesTheEvdThatItNamedIfAnotherHasEvents) {
  const Evd freed = ia.new_evd(DAT_EVD_SOFTWARE_FLAG, 8, cno);
  evd.post(1);
  freed.post(2);
  dat::evd_free(freed);
  is_triggered_by(evd);
  is_not_triggered();
}

OUR_CHOICE(Cno, AnEvdThatMovesTakesItsTriggerAndLeavesThatOfAnother) {
  const Evd moved = ia.new_evd(DAT_EVD_SOFTWARE_FLAG, 8, cno);
  DAT_CNO_HANDLE other = ia.new_cno();
  evd.post(1);
  moved.post(2);
  dat::evd_modify_cno(moved, other);
  is_triggered_by(evd);
  cno = other;
  is_triggered_by(moved);
}

REQUIRED(Cno, AnEvdWithAWaiterDoesNotTrigger) {
  Sleeper waiter([&] { evd.yields(1); });
  evd.post(1);
  waiter.wakes();
  is_not_triggered();
}

REQUIRED(Cno, AnEvdMovesToAnotherCnoOrToNone) {
  DAT_CNO_HANDLE first = std::exchange(cno, ia.new_cno());
  dat::evd_modify_cno(evd, cno);
  EXPECT_EQ(evd.query().cno_handle, cno);
  dat::cno_free(first);
  evd.post(1);
  is_triggered_by(evd);
  dat::evd_modify_cno(evd, nullptr);
  EXPECT_EQ(evd.query().cno_handle, nullptr);
  dat::cno_free(cno);
}

REQUIRED(Cno, CompletionsTriggerItAgainAndAgain) {
  Pair pair;
  cno = pair.server_ia.new_cno();
  dat::evd_modify_cno(pair.server.receives, cno);
  pair.connect();
  for (int n = 0; n < 5; ++n) {
    pair.server.recv(n);
    pair.client.send(n);
    is_triggered_by(pair.server.receives);
    pair.server.receives.completes(n);
  }
}

REQUIRED(Cno, IsHeldByAnEvd) {
  dat::cno_free(cno).gives(bad_state(DAT_INVALID_STATE_CNO_IN_USE));
  dat::evd_free(evd);
  dat::cno_free(cno);
}

REQUIRED(Cno, IsHeldByAWaiter) {
  cno = ia.new_cno();
  const Sleeper waiter([&] { is_triggered_by(evd); });
  dat::cno_free(cno).gives(bad_state(DAT_INVALID_STATE_CNO_IN_USE));
  dat::evd_modify_cno(evd, cno);
  evd.post(1);
}

OUR_CHOICE(Cno, ASignalInterruptsAWait) {
  DAT_EVD_HANDLE got = nullptr;
  Sleeper waiter(
      [&] { dat::cno_wait(cno, DAT_TIMEOUT_INFINITE, &got).gives(DAT_INTERRUPTED_CALL); });
  waiter.interrupt();
}

REQUIRED(Cno, FreeingItsLastEvdWakesEveryoneWithNull) {
  dat::cno_modify_agent(cno, agent());
  const Sleeper first([&] { is_triggered_by(nullptr); });
  const Sleeper second([&] { is_triggered_by(nullptr); });
  dat::evd_free(evd);
  eventually([&] { return agent_calls == 1; });
  EXPECT_EQ(agent_saw, nullptr);
}

REQUIRED(Cno, ClosingTheIaWakesAWaiterWithNull) {
  const Ia keeps_the_library_loaded;
  DAT_EVD_HANDLE got = evd;
  Sleeper waiter([&] {
    Result result = dat::cno_wait(cno, DAT_TIMEOUT_INFINITE, &got);
    if (!beyond_dat()) return void(result.type());  // DAT names no return
    result.gives(bad_state(DAT_INVALID_STATE_CNO_DEAD));
  });
  ia.close();
  waiter.wakes();
  EXPECT_EQ(got, nullptr);
}

// Closing waits for the waiters to leave, so one that could come back might keep it for ever.
OUR_CHOICE(Cno, AClosingIaAdmitsNeitherAWaiterThatReturnsNorAnAgent) {
  const Ia keeps_the_library_loaded;
  dat::cno_modify_agent(cno, {this, [](DAT_PVOID data, DAT_EVD_HANDLE) {
                                auto& test = *static_cast<Cno*>(data);
                                test.evd.post(1).gives(DAT_INVALID_HANDLE);
                                ++test.agent_calls;
                              }});
  const Sleeper waiter([&] {
    wait_for_ever(evd).gives(DAT_ABORT);
    wait_for_ever(evd).gives(DAT_INVALID_HANDLE);
  });
  ia.close();
  eventually([&] { return agent_calls == 1; });
}

REQUIRED(Cno, AnAgentFiresOnceAndIsThenDetached) {
  cno = ia.new_cno(agent());
  dat::evd_modify_cno(evd, cno);
  EXPECT_EQ(queried_agent().instance_data, this);
  evd.post(1);
  eventually([&] { return agent_calls == 1; });
  EXPECT_EQ(agent_saw, evd.handle);
  EXPECT_EQ(queried_agent().proxy_agent_func, nullptr);
  is_triggered_by(evd);
  evd.post(2);
  is_triggered_by(evd);
  EXPECT_EQ(agent_calls, 1);
}

REQUIRED(Cno, TheNullAgentDetaches) {
  dat::cno_modify_agent(cno, agent());
  dat::cno_modify_agent(cno, kNoAgent);
  evd.post(1);
  is_triggered_by(evd);
  EXPECT_EQ(agent_calls, 0);
}

OUR_CHOICE(Cno, AnAgentMayCallDat) {
  dat::cno_modify_agent(cno, {&agent_calls, [](DAT_PVOID calls, DAT_EVD_HANDLE from) {
                                DAT_EVENT event{};
                                dat::evd_dequeue(from, &event);
                                ++*static_cast<std::atomic<int>*>(calls);
                              }});
  evd.post(1);
  eventually([&] { return agent_calls == 1; });
  evd.stays_empty();
}

#if SUITE_DAT == 2
OUR_CHOICE(Cno, TriggerTakesAPendingTriggerWithoutWaiting) {
  DAT_EVD_HANDLE got = nullptr;
  dat::cno_trigger(cno, &got).gives(DAT_QUEUE_EMPTY);
  evd.post(1);
  dat::cno_trigger(cno, nullptr).gives(bad_argument(2));
  dat::cno_trigger(cno, &got);
  EXPECT_EQ(got, evd.handle);
  is_not_triggered();
}

OUR_CHOICE(Cno, ItsDescriptorIsReadableWhileItIsTriggered) {
  pollfd descriptor{.events = POLLIN};
  dat::cno_fd_create(ia, nullptr, &cno).gives(bad_argument(2));
  dat::cno_fd_create(ia, &descriptor.fd, nullptr).gives(bad_argument(3));
  dat::cno_fd_create(ia, &descriptor.fd, &cno);
  DAT_CNO_PARAM param{};
  dat::cno_query(cno, DAT_CNO_FIELD_ALL, &param);
  EXPECT_EQ(param.proxy_type, DAT_PROXY_TYPE_FD);
  EXPECT_EQ(param.proxy.fd, descriptor.fd);

  dat::evd_modify_cno(evd, cno);
  for (int n = 0; n < 2; ++n) {
    EXPECT_EQ(poll(&descriptor, 1, 0), 0);
    evd.post(n);
    eventually([&] { return poll(&descriptor, 1, 0) == 1; });
    is_triggered_by(evd);
  }
  evd.post(2);
  dat::evd_free(evd);
  EXPECT_EQ(poll(&descriptor, 1, 0), 0);
}
#endif

}  // namespace
}  // namespace conformance
