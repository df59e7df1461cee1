// What ordinary programs do around their verbs: descriptors, signals, threads and children.
#include <fcntl.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <thread>

#include "children.h"
#include "suite.h"

namespace verbs_suite {
namespace {

// While it lives, the process can open no descriptor.
class DescriptorFamine {
 public:
  DescriptorFamine() {
    must(getrlimit(RLIMIT_NOFILE, &before_), "getrlimit");
    const rlimit standard_streams_only{3, before_.rlim_max};
    must(setrlimit(RLIMIT_NOFILE, &standard_streams_only), "setrlimit");
    must(dup(STDERR_FILENO) < 0 ? 0 : EBADF, "using up the descriptors");
  }
  DescriptorFamine(const DescriptorFamine&) = delete;
  ~DescriptorFamine() { setrlimit(RLIMIT_NOFILE, &before_); }

 private:
  rlimit before_{};
};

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

  // A child with a QP connected to `own_end`, which then does nothing, unless it is given a cue.
  struct Target {
    pid_t pid;
    std::uint32_t qp_number;
    std::uint64_t address;
    std::uint32_t key;
    int socket;

    // It writes to `own_end`, and exits with 0 if that succeeds.
    void cue() const { must(write(socket, "!", 1) == 1 ? 0 : EPIPE, "telling a child"); }
  };
  Target start_target(const End& own_end, const Terms& terms) {
    int ends[2];
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "socketpair");
    const Target remote{0, own_end.qp->qp_num, own_end.address(), own_end.mr->rkey};
    fork_to([&] {
      close(ends[0]);
      Bench bench;
      const End there = bench.end();
      bench.connect(there, remote.qp_number);
      Target target{getpid(), there.qp->qp_num, there.address(), there.mr->rkey};
      return write(ends[1], &target, sizeof target) > 0 && read(ends[1], &target, 1) == 1 &&
             there.run(there.work(IBV_WR_RDMA_WRITE).at(remote.address, remote.key)) == 0;
    });
    close(ends[1]);
    Target target{};
    must(read(ends[0], &target, sizeof target) == sizeof target ? 0 : EPIPE, "starting a child");
    own(must(fdopen(ends[0], "r"), "fdopen"), fclose);
    connect(own_end, target.qp_number, terms);
    target.socket = ends[0];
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

// What only a device inside the process can get wrong.
class InProcess : public Process {
 protected:
  void SetUp() override {
    if (on_kernel()) GTEST_SKIP() << "the kernel's device shares nothing with the process";
  }
};

TEST_F(InProcess, WithNoDescriptorLeftItsOwnQpsStillTalk) {
  EXPECT_EQ(status_of(fork_to([] {
              Bench bench;
              const End c = bench.end();
              const End d = bench.end();
              const DescriptorFamine famine;
              bench.connect(c, d.qp->qp_num);
              bench.connect(d, c.qp->qp_num);
              return bool(delivers(c, d));
            })),
            0);
}

// It has a run to itself, which fails, since the error cannot be traced either.
TEST_F(InProcess, DISABLED_WithNoDescriptorLeftANewPeerIsOutOfReach) {
  const End c = end();
  const Target target = start_target(c, {.timeout = 8});
  {
    const DescriptorFamine famine;
    EXPECT_EQ(c.run(c.work(IBV_WR_RDMA_WRITE).at(target.address, target.key)),
              IBV_WC_RETRY_EXC_ERR);
    EXPECT_TRUE(delivers(a, b));
  }
  kill(target.pid, SIGKILL);
  status_of(target.pid);
}

TEST_F(InProcess, WithNoDescriptorLeftANewPeerWaitsAndTimersStillRun) {
  const End c = end();
  const Target target = start_target(c, {});
  const auto before = c.copy(64);
  {
    const DescriptorFamine famine;
    target.cue();
    EXPECT_FALSE(comes_true([&] { return c.copy(64) != before; }, kGlance));
    a.post(a.work());  // It finds no receive, so only its RNR timer can send it again.
    EXPECT_FALSE(try_completion(a.send_cq));
    b.receive();
    EXPECT_EQ(a.sent().status, IBV_WC_SUCCESS);
  }
  EXPECT_EQ(status_of(target.pid), 0);
}

// The device copies a send on the thread that posts it, so this handler is sure to interrupt it.
TEST_F(InProcess, AHandlerThatInterruptsTheDeviceCanForkCloseAndExit) {
  constexpr int kHandled = 42;
  static ibv_context* device;
  const pid_t child = fork_to([] {
    Bench bench;
    const auto [c, d] = bench.pair();
    device = bench.context;
    const int file = memfd_create("cut short", 0);
    must(ftruncate(file, 4096), "ftruncate");
    void* const page = mmap(nullptr, 4096, PROT_READ, MAP_SHARED, file, 0);
    const ibv_mr* const mr = bench.own(ibv_reg_mr(bench.pd, page, 4096, 0), ibv_dereg_mr);
    must(ftruncate(file, 0), "ftruncate");
    std::signal(SIGBUS, [](int) {
      // NOLINTBEGIN(bugprone-signal-handler): careless programs do this
      const bool refused = ibv_alloc_pd(device) == nullptr && errno == EBUSY;
      const bool forked = status_of(fork_to([] { return true; })) == 0;
      close(device->cmd_fd);
      std::exit(refused && forked ? kHandled : 1);
      // NOLINTEND(bugprone-signal-handler)
    });
    d.receive();
    c.run(Work(IBV_WR_SEND, {{reinterpret_cast<std::uintptr_t>(page), 4096, mr->lkey}}));
    return false;
  });
  EXPECT_EQ(status_of(child), W_EXITCODE(kHandled, 0));
}

// A poller spends much of its time in taking and releasing the device's lock.
TEST_F(InProcess, AHandlerCanExitAtAnyPointOfAPollingLoop) {
  for (int round = 0; round < 12; ++round) {
    const pid_t child = fork_to([&] {
      ibv_cq* const idle = ibv_create_cq(context, 1, nullptr, nullptr, 0);
      std::signal(SIGUSR1, [](int) { std::exit(0); });  // NOLINT(bugprone-signal-handler)
      sigevent notice{.sigev_signo = SIGUSR1, .sigev_notify = SIGEV_SIGNAL};
      timer_t timer{};
      const itimerspec soon{.it_value = {.tv_nsec = 300'000}};
      must(timer_create(CLOCK_MONOTONIC, &notice, &timer), "timer_create");
      must(timer_settime(timer, 0, &soon, nullptr), "timer_settime");
      for (ibv_wc wc{}; ibv_poll_cq(idle, 1, &wc) == 0;) continue;
      return false;
    });
    ASSERT_EQ(status_of(child), 0) << "in round " << round;
  }
}

TEST_F(InProcess, AChildHearsOfItsOwnQpsThroughAnInheritedContext) {
  ASSERT_EQ(fcntl(context->async_fd, F_SETFL, O_NONBLOCK), 0);
  for (const bool looks_first : {false, true}) {
    const pid_t child = fork_to([&] {
      ibv_async_event next{};
      const auto has_event = [&] { return ibv_get_async_event(context, &next) == 0; };
      if (looks_first && has_event()) return false;
      const auto [c, d] = pair();
      ibv_qp_attr drain{.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1};
      must(ibv_modify_qp(c.qp, &drain, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY), "ibv_modify_qp");
      return is_readable(context->async_fd, kPatience) && has_event() &&
             next.event_type == IBV_EVENT_SQ_DRAINED && next.element.qp == c.qp;
    });
    EXPECT_EQ(status_of(child), 0) << (looks_first ? "after" : "without") << " an early look";
  }
  EXPECT_TRUE(raises_nothing());
  EXPECT_TRUE(delivers(a, b));
}

// The wildcard becomes the node's address, and takes this host's clients only while it listens.
TEST_F(InProcess, AClosedTcpWildcardListenerDrawsNoClients) {
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  const auto open_socket = [&](in_addr_t host, int (*call)(int, const sockaddr*, socklen_t)) {
    FILE* const owner = own(fdopen(socket(AF_INET, SOCK_STREAM, 0), "r"), fclose);
    const int on = 1;
    setsockopt(fileno(owner), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    address.sin_addr.s_addr = htonl(host);
    must(call(fileno(owner), reinterpret_cast<sockaddr*>(&address), sizeof address), "a TCP call");
    if (call == bind) must(listen(fileno(owner), 1), "listen");
    return owner;
  };
  FILE* const loopback = open_socket(INADDR_LOOPBACK, bind);
  socklen_t size = sizeof address;
  ASSERT_EQ(getsockname(fileno(loopback), reinterpret_cast<sockaddr*>(&address), &size), 0);

  FILE* const wildcard = open_socket(INADDR_ANY, bind);
  open_socket(INADDR_LOOPBACK, ::connect);
  EXPECT_TRUE(is_readable(fileno(wildcard), kPatience));
  ASSERT_EQ(destroy(wildcard), 0);
  open_socket(INADDR_LOOPBACK, ::connect);
  EXPECT_TRUE(is_readable(fileno(loopback), kPatience));
}

// Programs prune and sort such a list, and ThreadSanitizer takes the call to write all of it.
TEST_F(Process, EachListOfInterfacesIsItsCallersOwn) {
  std::array<ifaddrs*, 2> lists{};
  std::array<std::vector<std::string>, 2> names;
  for (std::size_t i = 0; i < lists.size(); ++i) {
    ASSERT_EQ(getifaddrs(&lists[i]), 0);
    for (ifaddrs* entry = lists[i]; entry != nullptr; entry = entry->ifa_next) {
      names[i].push_back(entry->ifa_name + (' ' + std::to_string(entry->ifa_flags)));
      entry->ifa_flags = 0;
    }
  }
  EXPECT_GE(names[0].size(), 2U);
  EXPECT_EQ(names[0], names[1]);
  lists[1]->ifa_next = lists[0];
  for (ifaddrs* list : lists) freeifaddrs(list);
}

TEST_F(Process, TwoDevicesOfANodeReachEachOther) {
  if (on_kernel()) GTEST_SKIP() << "the rxe back end gives a node one device";
  Bench second("rxe1");  // Needs --devices 2.
  const End c = end();
  const End d = second.end();
  EXPECT_NE(limits.node_guid, second.limits.node_guid);
  connect(c, d.qp->qp_num, {}, IBV_QPS_RTS, second.port_address());
  second.connect(d, c.qp->qp_num, {}, IBV_QPS_RTS, port_address());
  EXPECT_TRUE(delivers(c, d));
  EXPECT_TRUE(delivers(d, c));
}

}  // namespace
}  // namespace verbs_suite
