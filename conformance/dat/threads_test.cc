// Several threads at once, on shared objects and on their own.
#include "harness/suite.h"

namespace conformance {
namespace {

constexpr int kThreads = 3;

void in_parallel(int count, const std::function<void(int)>& work) {
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int n = 0; n < count; ++n) threads.emplace_back(work, n);
  for (std::thread& thread : threads) thread.join();
}

struct Threads : Connected {
  Threads() {
    // Ours is thread-safe whatever its entry in dat.conf says.
    needs(ia.provider.is_thread_safe || ia.provider.provider_name == kOurProvider, "thread safety");
  }
};

OPTIONAL(Threads, SoftwareEventsOfEachPosterKeepTheirOrder) {
  constexpr int kEach = 200;
  const Evd evd = ia.new_evd(DAT_EVD_SOFTWARE_FLAG, kThreads * kEach);
  in_parallel(kThreads + 1, [&](int thread) {
    if (thread < kThreads) {
      for (int n = 0; n < kEach; ++n) evd.post(n * kThreads + thread);
      return;
    }
    uintptr_t next[kThreads] = {};
    for (int n = 0; n < kThreads * kEach; ++n) {
      const auto number =
          reinterpret_cast<uintptr_t>(evd.next().event_data.software_event_data.pointer);
      EXPECT_EQ(number / kThreads, next[number % kThreads]++);
    }
  });
}

OPTIONAL(Threads, SharingAnEndpointEachRequestCompletesOnce) {
  constexpr int kEach = 40;
  std::atomic<int> completions[kThreads * kEach] = {};
  in_parallel(kThreads, [&](int thread) {
    for (int n = thread * kEach; n < (thread + 1) * kEach; ++n) {
      client.write(n, server.memory.remote(thread * 64));
      DAT_EVENT event{};
      eventually([&] { return dat::evd_dequeue(client.requests, &event).type() == DAT_SUCCESS; });
      EXPECT_EQ(event.event_data.dto_completion_event_data.status, DAT_DTO_SUCCESS);
      ++completions[event.event_data.dto_completion_event_data.user_cookie.as_64];
    }
  });
  for (const std::atomic<int>& count : completions) EXPECT_EQ(count, 1);
}

OPTIONAL(Threads, APingPongLosesNoWakeUp) {
  constexpr int kRounds = 100;
  for (const Ep& each : {client, server}) each.recv(0, Segments{});
  in_parallel(2, [&](int thread) {
    const Ep& ep = thread ? server : client;
    for (int n = 0; n < kRounds; ++n) {
      if (thread) ep.receives.completes(n);
      ep.recv(n + 1, Segments{});
      ep.send(n, Segments{});
      ep.requests.completes(n);
      if (!thread) ep.receives.completes(n);
    }
  });
}

OPTIONAL(Threads, MakeAndFreeObjectsOfOneIa) {
  in_parallel(kThreads, [&](int) {
    for (int n = 0; n < 10; ++n) {
      DAT_PZ_HANDLE pz = ia.new_pz();
      const Evd evd = ia.new_evd(DAT_EVD_DTO_FLAG);
      Memory memory;
      create_lmr(ia, DAT_MEM_TYPE_VIRTUAL, {client.memory.data}, 64, pz, DAT_MEM_PRIV_ALL_FLAG,
                 memory);
      DAT_EP_HANDLE ep = nullptr;
      dat::ep_create(ia, pz, evd, client.requests, client.connection, nullptr, &ep);
      dat::ep_free(ep);
      dat::lmr_free(memory.handle);
      dat::evd_free(evd);
      dat::pz_free(pz);
    }
  });
  exchange();
}

OPTIONAL(Threads, OpenConnectAndCloseTheirOwnIas) {
  in_parallel(kThreads, [](int) {
    const Pair pair;
    pair.connect();
    pair.exchange();
  });
}

OPTIONAL(Threads, ADisconnectUnderPostsCompletesThemAllInOrder) {
  constexpr int kPosts = 60;
  std::atomic<int> posted = 0;
  in_parallel(2, [&](int thread) {
    if (thread) {
      eventually([&] { return posted > 0; });
      server.disconnect();
      return;
    }
    bool failed = false;
    for (; posted < kPosts; ++posted) {
      // A refusal means that the disconnect is under way.
      eventually(
          [&] { return client.write(posted, server.memory.remote()).type() == DAT_SUCCESS; });
      const auto done = client.requests.next().event_data.dto_completion_event_data;
      EXPECT_EQ(done.user_cookie.as_64, posted);
      EXPECT_FALSE(failed && done.status == DAT_DTO_SUCCESS);
      failed = done.status != DAT_DTO_SUCCESS;
    }
  });
  server.hears(kDisconnected);
}

// These are libdat's own calls, because the harness writes what it sees, which could be cancelled.
OUR_CHOICE(Threads, NoCallIsACancellationPoint) {
  bool went_through = false;
  std::thread([&] {
    DAT_CONN_QUAL qualifier = 0;
    DAT_HANDLE psp = nullptr;
    DAT_EVENT event{};
    DAT_COUNT more = 0;
    pthread_cancel(pthread_self());
    const DAT_RETURN listened =
        dat_psp_create_any(server_ia, &qualifier, listener.evd, DAT_PSP_CONSUMER_FLAG, &psp);
    const DAT_RETURN waited = dat_evd_wait(client.requests, 1000, 1, &event, &more);
    const DAT_RETURN freed = dat_psp_free(psp);
    int state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    EXPECT_EQ(state, PTHREAD_CANCEL_ENABLE);
    EXPECT_EQ(listened | freed, DAT_SUCCESS);
    EXPECT_EQ(DAT_GET_TYPE(waited), DAT_TIMEOUT_EXPIRED);
    went_through = true;
  }).join();
  EXPECT_TRUE(went_through);
  exchange();
}

// Stalls `call` beneath `slow`, and runs `meanwhile`, which says whether it was done before the
// stall ended. On a busy machine it may not be, so the stall grows until it is.
void while_stalled(const std::string& call, const std::function<void()>& slow,
                   const std::function<bool()>& meanwhile) {
  for (std::chrono::milliseconds stall(10); stall < settings.patience() / 2; stall *= 2) {
    const Fault fault("stall nth=1 call=" + call + " by=" + std::to_string(stall.count()) + "ms");
    const std::jthread thread(slow);
    fault.fires();
    if (meanwhile()) return;
  }
  fail("a slow " + call + " holds up the other threads");
}

using SlowCall = OneIa;

OUR_CHOICE(SlowCall, UnpinningHoldsUpNobodyAndTheLmrIsAlreadyOutOfUse) {
  Memory memory;
  while_stalled(
      "ibv_dereg_mr", [&] { dat::lmr_free((memory = ia.new_memory()).handle); },
      [&] {
        const DAT_LMR_TRIPLET segment = memory.local();
        dat::lmr_sync_rdma_read(ia, &segment, 1).gives(bad_argument(2));
        Result again = dat::lmr_free(memory.handle);
        if (again.type() == DAT_INVALID_HANDLE) return false;
        again.gives(bad_state(DAT_INVALID_STATE_LMR_FREE));
        return true;
      });
}

OUR_CHOICE(SlowCall, FindingTheDeviceOfANewIaHoldsUpNoOther) {
  const Fault later_step("stall call=ibv_create_comp_channel by=1us");
  uint64_t opens = 0;
  while_stalled(
      "rdma_bind_addr", [] { const Ia other; },
      [&] {
        ia.async.query();
        return later_step.fired() == opens++;
      });
}

using ThreadSafeEntry = NoIa;

OUR_CHOICE(ThreadSafeEntry, OpensAndSaysSo) {
  DAT_HANDLE async = nullptr;
  DAT_HANDLE ia = nullptr;
  ASSERT_EQ(dat_ia_openv(settings.ia.data(), 8, &async, &ia, DAT_VERSION_MAJOR, DAT_VERSION_MINOR,
                         DAT_TRUE),
            DAT_SUCCESS);
  DAT_PROVIDER_ATTR provider{};
  dat::ia_query(ia, nullptr, 0, nullptr, DAT_PROVIDER_FIELD_ALL, &provider);
  EXPECT_EQ(provider.is_thread_safe, DAT_TRUE);
  dat::ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG);
}

}  // namespace
}  // namespace conformance
