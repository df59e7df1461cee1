// The adapter outlives a stopped process, and no more than that: death is still death.
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include "children.h"
#include "suite.h"

namespace verbs_suite {
namespace {

// What the peer's program is doing when it is stopped.
enum class Doing { kNothing, kPolling, kTransferring };

class Stopped : public Verbs {
 protected:
  struct Shared {
    std::atomic<bool> ready;
    std::uint32_t qp_number;
    std::uint64_t address;
    std::uint32_t key;
    std::atomic<std::uint64_t> steps;  // Of the peer's program, its signal handler included.
    std::atomic<int> received;
  };

  ~Stopped() override {
    if (peer > 0 && kill(peer, SIGKILL) == 0) status_of(peer);
    munmap(shared, sizeof *shared);
  }

  void start_peer(
      Doing doing, const std::function<void()>& first = [] {}) {
    peer = fork_to([&] {
      setpgid(0, 0);
      std::signal(SIGUSR1, [](int) { ++shared->steps; });
      Bench bench;
      const End there = bench.end();
      const auto [from, to] = bench.pair();
      bench.connect(there, here.qp->qp_num);
      for (int i = 0; i < kMessages; ++i) there.receive();
      first();
      shared->qp_number = there.qp->qp_num;
      shared->address = there.address();
      shared->key = there.mr->rkey;
      for (shared->ready = true;; ++shared->steps) {
        ibv_wc wc{};
        while (ibv_poll_cq(there.receive_cq, 1, &wc) == 1) shared->received += wc.status == 0;
        if (doing == Doing::kNothing) usleep(10'000);
        if (doing == Doing::kTransferring)
          from.run(from.work(IBV_WR_RDMA_WRITE, kRegionSize).at(to));
      }
      return false;
    });
    must(comes_true([] { return shared->ready.load(); }) ? 0 : ETIMEDOUT, "starting a peer");
    // On sim, a timeout of a millisecond shows that the wait is not taken for a loss.
    connect(here, shared->qp_number, {.timeout = static_cast<std::uint8_t>(on_kernel() ? 19 : 8)});
  }

  void stop_peer(pid_t whom) const {
    const std::uint64_t steps = shared->steps;
    must(comes_true([&] { return shared->steps > steps + 1; }) ? 0 : ETIMEDOUT, "the peer");
    must(kill(whom, SIGSTOP), "kill");
    must(waitpid(peer, nullptr, WUNTRACED) == peer ? 0 : -1, "waitpid");
  }

  Work remote(ibv_wr_opcode opcode, std::uint32_t length) const {
    return here.work(opcode, length).at(shared->address, shared->key);
  }

  void expect_answers() const {
    ++here.word();
    const auto written = here.copy(kRegionSize);
    ASSERT_EQ(here.run(remote(IBV_WR_RDMA_WRITE, kRegionSize)), IBV_WC_SUCCESS);
    std::ranges::fill(here.bytes, 0);
    ASSERT_EQ(here.run(remote(IBV_WR_RDMA_READ, kRegionSize)), IBV_WC_SUCCESS);
    EXPECT_TRUE(here.copy(kRegionSize) == written);
    const std::uint64_t word = std::exchange(here.word(), 0);
    ASSERT_EQ(here.run(remote(IBV_WR_ATOMIC_FETCH_AND_ADD, 8)), IBV_WC_SUCCESS);
    EXPECT_EQ(here.word(), word);
    ASSERT_EQ(here.run(here.work()), IBV_WC_SUCCESS);
  }

  void stop_again_and_again(Doing doing) {
    start_peer(doing);
    for (int round = 0; round < kMessages && !HasFailure(); ++round) {
      stop_peer(peer);
      const std::uint64_t steps = shared->steps;
      kill(peer, SIGUSR1);
      expect_answers();
      EXPECT_EQ(shared->steps, steps) << "the program ran";
      EXPECT_EQ(waitpid(peer, nullptr, WUNTRACED | WCONTINUED | WNOHANG), 0);
      kill(peer, SIGCONT);
      EXPECT_TRUE(comes_true([&] { return shared->received == round + 1; }));
    }
  }

  static constexpr int kMessages = 8;
  static inline Shared* shared = nullptr;
  const End here = [&] {
    shared = static_cast<Shared*>(
        mmap(nullptr, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    return end();
  }();
  pid_t peer = 0;
};

TEST_F(Stopped, AnIdlePeerAnswers) { stop_again_and_again(Doing::kNothing); }
TEST_F(Stopped, APollingPeerAnswers) { stop_again_and_again(Doing::kPolling); }
TEST_F(Stopped, APeerInTheMiddleOfATransferAnswers) { stop_again_and_again(Doing::kTransferring); }

TEST_F(Stopped, APeerAnswersWhenItsWholeJobIsStopped) {
  start_peer(Doing::kNothing);
  stop_peer(-peer);
  expect_answers();
}

TEST_F(Stopped, APeerAnswersAfterSetuidAndAFailedExec) {
  start_peer(Doing::kNothing, [] {
    must(setuid(getuid()), "setuid");
    execl("/no such program", "", nullptr);
  });
  stop_peer(peer);
  expect_answers();
}

TEST_F(Stopped, ItsReceivesRunOut) {
  start_peer(Doing::kNothing);
  stop_peer(peer);
  for (int i = 0; i < kMessages; ++i) ASSERT_EQ(here.run(here.work()), IBV_WC_SUCCESS);
  here.post(here.work());
  EXPECT_FALSE(try_completion(here.send_cq));
}

TEST_F(Stopped, APeerThatIsKilledThenIsGone) {
  start_peer(Doing::kNothing);
  stop_peer(peer);
  expect_answers();
  kill(peer, SIGKILL);
  status_of(std::exchange(peer, 0));
  // The kernel's own retries would take seconds.
  here.post(remote(IBV_WR_RDMA_READ, 8));
  const auto answer = try_completion(here.send_cq, on_kernel() ? kGlance : kPatience);
  EXPECT_EQ(answer.value_or(ibv_wc{.status = IBV_WC_RETRY_EXC_ERR}).status, IBV_WC_RETRY_EXC_ERR);
  EXPECT_EQ(answer.has_value(), !on_kernel());
}

TEST_F(Stopped, ADeadProcessHoldsNothingOnceItsParentKnows) {
  for (int round = 0; round < 10; ++round) {
    int ends[2];
    must(pipe(ends), "pipe");
    const pid_t child = fork_to([] {
      const Bench bench;
      return raise(SIGKILL) == 0;
    });
    close(ends[1]);
    siginfo_t news{};
    ASSERT_EQ(
        round % 2 == 0 ? status_of(child) : waitid(P_PID, child, &news, WEXITED) + news.si_status,
        SIGKILL);
    EXPECT_TRUE(is_readable(ends[0], Milliseconds(0))) << "its end of the pipe is still open";
    close(ends[0]);
  }
}

TEST_F(Stopped, AProgramHasNoChildThatItDidNotMake) {
  EXPECT_EQ(status_of(fork_to([] {
              const Bench bench;
              return wait(nullptr) == -1 && errno == ECHILD;
            })),
            0);
}

}  // namespace
}  // namespace verbs_suite
