// What ordinary programs do around their verbs: descriptors, signals, threads and children.
#include <fcntl.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <thread>

#include "suite.h"

namespace verbs_suite {
namespace {

class Process : public Verbs {
 protected:
  Process() { std::tie(a, b) = pair({.channel = channel}); }

  void cause_notification() const {
    ASSERT_EQ(ibv_req_notify_cq(b.receive_cq, 0), 0);
    ASSERT_TRUE(delivers(a, b));
  }

  // Zero, or the errno.
  int take_notification() const {
    ibv_cq* which = nullptr;
    void* cookie = nullptr;
    if (ibv_get_cq_event(channel, &which, &cookie) != 0) return errno;
    ibv_ack_cq_events(which, 1);
    return 0;
  }

  static pid_t fork_to(const std::function<bool()>& body) {
    const pid_t child = fork();
    if (child != 0) return child;
    try {
      _exit(body() ? 0 : 1);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "in the child: %s\n", error.what());
      _exit(1);
    }
  }

  static int status_of(pid_t child) {
    int status = -1;
    waitpid(child, &status, 0);
    return status;
  }

  // A child with a QP connected to `own_end`, which then does nothing at all.
  struct Target {
    pid_t pid;
    std::uint32_t qp_number;
    std::uint64_t address;
    std::uint32_t key;
  };
  Target start_target(const End& own_end, const Terms& terms) {
    int ends[2];
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "socketpair");
    fork_to([&, peer = own_end.qp->qp_num] {
      close(ends[0]);
      Bench bench;
      const End there = bench.end();
      bench.connect(there, peer);
      Target target{getpid(), there.qp->qp_num, there.address(), there.mr->rkey};
      return write(ends[1], &target, sizeof target) > 0 && read(ends[1], &target, 1) == 0;
    });
    close(ends[1]);
    Target target{};
    must(read(ends[0], &target, sizeof target) == sizeof target ? 0 : EPIPE, "starting a child");
    own(must(fdopen(ends[0], "r"), "fdopen"), fclose);
    connect(own_end, target.qp_number, terms);
    return target;
  }

  ibv_comp_channel* const channel = completion_channel();
  End a;
  End b;
};

TEST_F(Process, EventDescriptorsCanBeNonBlocking) {
  for (const int fd : {channel->fd, context->async_fd})
    ASSERT_EQ(fcntl(fd, F_SETFL, O_NONBLOCK), 0);
  ibv_async_event none{};
  EXPECT_EQ(ibv_get_async_event(context, &none), -1);
  EXPECT_EQ(errno, EAGAIN);
  EXPECT_EQ(take_notification(), EAGAIN);
}

TEST_F(Process, EpollSeesEachNotificationOnce) {
  for (const unsigned mode : {0U, unsigned{EPOLLET}}) {
    const int watcher = epoll_create1(0);
    epoll_event ready{EPOLLIN | mode};
    ASSERT_EQ(epoll_ctl(watcher, EPOLL_CTL_ADD, channel->fd, &ready), 0);
    for (int round = 0; round < 2; ++round) {
      EXPECT_EQ(epoll_wait(watcher, &ready, 1, 0), 0);
      cause_notification();
      ASSERT_EQ(epoll_wait(watcher, &ready, 1, kPatience.count()), 1);
      EXPECT_EQ(take_notification(), 0);
    }
    close(watcher);
  }
}

TEST_F(Process, DuplicatesOutliveTheirOriginals) {
  for (int* fd : {&channel->fd, &context->cmd_fd}) {
    const int original = *fd;
    const int first = dup(original);
    close(original);
    const int second = fcntl(first, F_DUPFD_CLOEXEC, 100);
    close(first);
    ASSERT_EQ(dup2(second, original), original);
    close(second);
  }
  cause_notification();
  EXPECT_EQ(take_notification(), 0);
}

TEST_F(Process, ClosingADeviceLeavesNoDescriptorBehind) {
  const auto count = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto use_device = [] {
    Bench other;
    const auto [c, d] = other.pair({.channel = other.completion_channel()});
    EXPECT_TRUE(delivers(c, d));
  };
  use_device();
  const auto before = count();
  for (int i = 0; i < 3; ++i) use_device();
  EXPECT_LE(count(), before);
}

TEST_F(Process, ASignalInterruptsAWaitUnlessItRestarts) {
  static std::atomic<int> signals;
  for (const int flags : {0, SA_RESTART}) {
    struct sigaction action {};
    action.sa_handler = [](int) { ++signals; };
    action.sa_flags = flags;
    ASSERT_EQ(sigaction(SIGUSR1, &action, nullptr), 0);
    signals = 0;
    std::atomic<int> result = -1;
    std::thread waiter([&] { result = take_notification(); });
    EXPECT_TRUE(comes_true([&] {
      pthread_kill(waiter.native_handle(), SIGUSR1);
      return flags == 0 ? result != -1 : signals > 20;
    }));
    if (flags == SA_RESTART) cause_notification();
    waiter.join();
    EXPECT_EQ(result, flags == 0 ? EINTR : 0);
  }
}

TEST_F(Process, ABlockedSignalIsNotTakenByAHiddenThread) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGUSR2);
  ASSERT_EQ(pthread_sigmask(SIG_BLOCK, &set, nullptr), 0);
  kill(getpid(), SIGUSR2);  // Fatal, if any thread has it open.
  EXPECT_EQ(sigwaitinfo(&set, nullptr), SIGUSR2);
}

TEST_F(Process, AWaitingThreadCanBeCancelled) {
  pthread_t waiter{};
  const auto wait = [](void* self) -> void* {
    static_cast<Process_AWaitingThreadCanBeCancelled_Test*>(self)->take_notification();
    return nullptr;
  };
  ASSERT_EQ(pthread_create(&waiter, nullptr, wait, this), 0);
  EXPECT_FALSE(is_readable(channel->fd, kGlance));
  void* result = nullptr;
  ASSERT_EQ(pthread_cancel(waiter), 0);
  ASSERT_EQ(pthread_join(waiter, &result), 0);
  EXPECT_EQ(result, PTHREAD_CANCELED);
  cause_notification();
  EXPECT_EQ(take_notification(), 0);
}

TEST_F(Process, ThreadsShareAQpWhileOthersComeAndGo) {
  constexpr int kThreads = 4;
  constexpr int kRounds = 50;
  b.word() = 0;
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&] {
      for (int round = 0; round < kRounds; ++round) {
        EXPECT_EQ(a.run(a.work(IBV_WR_ATOMIC_FETCH_AND_ADD, 8).at(b)), IBV_WC_SUCCESS);
        if (round % 25 == 0) Bench().pair();
      }
    });
  }
  threads.clear();
  EXPECT_EQ(b.word(), std::uint64_t{kThreads * kRounds});
}

TEST_F(Process, AChildThatExitsOrExecsLeavesTheParentsQpsAlone) {
  EXPECT_EQ(status_of(fork_to([] { return true; })), 0);
  EXPECT_EQ(status_of(fork_to([] {
              closefrom(3);
              return execlp("true", "true", nullptr) == 0;
            })),
            0);
  pid_t child = 0;
  char name[] = "true";
  char* const arguments[] = {name, nullptr};
  ASSERT_EQ(posix_spawnp(&child, name, nullptr, nullptr, arguments, environ), 0);
  EXPECT_EQ(status_of(child), 0);
  cause_notification();
  EXPECT_EQ(take_notification(), 0);
}

TEST_F(Process, AChildServesOneSidedOperationsWithoutACallAndDiesInSilence) {
  const End c = end();
  const Target target = start_target(c, {.timeout = 14});
  const Region sink = region();
  ASSERT_EQ(c.run(c.work(IBV_WR_RDMA_WRITE, kRegionSize).at(target.address, target.key)),
            IBV_WC_SUCCESS);
  const Work read =
      Work(IBV_WR_RDMA_READ, {sink.segment(kRegionSize)}).at(target.address, target.key);
  ASSERT_EQ(c.run(read), IBV_WC_SUCCESS);
  EXPECT_TRUE(sink.copy(kRegionSize) == c.copy(kRegionSize));
  kill(target.pid, SIGKILL);
  status_of(target.pid);
  EXPECT_EQ(c.run(read), IBV_WC_RETRY_EXC_ERR);
}

// An adapter answers for a stopped process. sim cannot, but charges no retries for the wait.
TEST_F(Process, AStoppedPeerIsNotALostOne) {
  const End c = end();
  const Target target =
      start_target(c, {.timeout = static_cast<std::uint8_t>(on_kernel() ? 19 : 8)});
  kill(target.pid, SIGSTOP);
  ASSERT_EQ(waitpid(target.pid, nullptr, WUNTRACED), target.pid);
  c.post(c.work(IBV_WR_RDMA_WRITE).at(target.address, target.key));
  if (!on_kernel()) {
    EXPECT_FALSE(try_completion(c.send_cq, Milliseconds(100)));
    kill(target.pid, SIGCONT);
  }
  EXPECT_EQ(c.sent().status, IBV_WC_SUCCESS);
  kill(target.pid, SIGKILL);
  status_of(target.pid);
}

TEST_F(Process, TwoDevicesOfANodeReachEachOther) {
  if (on_kernel()) GTEST_SKIP() << "the rxe back end gives a node one device";
  Bench second("rxe1");  // Needs --devices 2.
  const End c = end();
  const End d = second.end();
  EXPECT_NE(limits.node_guid, second.limits.node_guid);
  connect(c, d.qp->qp_num, {}, IBV_QPS_RTS, &second.gid);
  second.connect(d, c.qp->qp_num, {}, IBV_QPS_RTS, &gid);
  EXPECT_TRUE(delivers(c, d));
  EXPECT_TRUE(delivers(d, c));
}

}  // namespace
}  // namespace verbs_suite
