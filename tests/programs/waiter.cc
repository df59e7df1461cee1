// usage: waiter WAY
//
// Waits, in one of the ways that programs do, and prints how many whole seconds passed by each
// clock. Those that end in a time limit all wait for an hour.
#include <linux/futex.h>
#include <poll.h>
#include <pty.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <functional>
#include <map>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;
using std::chrono::system_clock;

constexpr int kHour = 3600;

// It is readable only if somebody writes to it.
int quiet() { return ::eventfd(0, 0); }

bool pause_for(int signal) {
  struct sigaction action {};
  action.sa_handler = [](int) {};
  ::sigaction(signal, &action, nullptr);
  return ::pause() < 0 && errno == EINTR;
}

template <typename Wait>
bool after_a_thread_has_slept(std::chrono::seconds time, Wait wait) {
  std::atomic<bool> done = false;
  const std::jthread sleeper([&] {
    std::this_thread::sleep_for(time);
    done = true;
  });
  wait(done);
  return true;
}

bool select_nothing() {
  const int fd = quiet();
  fd_set set;
  FD_ZERO(&set);
  FD_SET(fd, &set);
  timeval left{kHour, 0};
  return ::select(fd + 1, &set, nullptr, nullptr, &left) == 0 && !FD_ISSET(fd, &set) &&
         left.tv_sec == 0;
}

bool sleep_until_a_signal() {
  struct sigaction action {};
  action.sa_handler = [](int) {};
  ::sigaction(SIGALRM, &action, nullptr);
  ::alarm(kHour);
  timespec left{3 * kHour, 0};
  return ::nanosleep(&left, &left) < 0 && errno == EINTR && std::abs(left.tv_sec - 2 * kHour) <= 1;
}

// Its SIGCHLD is ignored, and must neither end the wait nor start it afresh.
bool outwait_a_child() {
  if (::fork() == 0) ::_exit(static_cast<int>(::sleep(kHour / 2)));
  epoll_event event{};
  return ::epoll_wait(::epoll_create1(0), &event, 1, kHour * 1000) == 0;
}

bool spin_on_a_child() {
  auto* const flag = static_cast<volatile int*>(
      ::mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  if (::fork() == 0) {
    ::sleep(kHour);
    *flag = 1;
    ::_exit(0);
  }
  while (*flag == 0) {
  }
  return true;
}

// More than a pipe holds, so that both ends block in the middle.
bool fill_a_pipe() {
  std::array<int, 2> ends{};
  if (::pipe(ends.data()) != 0) return false;
  std::vector<char> bytes(1 << 20);
  std::size_t total = 0;
  std::thread reader([&] {
    std::this_thread::sleep_for(1h);
    std::array<char, 50'000> part{};
    while (const ssize_t size = ::read(ends[0], part.data(), part.size())) total += size;
  });
  const ssize_t written = ::write(ends[1], bytes.data(), bytes.size());
  ::close(ends[1]);
  reader.join();
  return written == std::ssize(bytes) && total == bytes.size();
}

// Both ends are in the middle of their calls when a SIGCHLD comes, which they ignore.
bool transfer_beside_children() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) return false;
  std::vector<char> bytes(1 << 20);
  const auto start_child = [](int seconds) {
    if (::fork() == 0) ::_exit(static_cast<int>(::sleep(seconds)));
  };
  const std::jthread peer([&] {
    std::vector<char> echo(bytes.size());
    std::this_thread::sleep_for(30min);
    ::recv(ends[1], echo.data(), echo.size(), MSG_WAITALL);
    ::send(ends[1], echo.data(), 1, MSG_NOSIGNAL);
    std::this_thread::sleep_for(30min);
    ::send(ends[1], echo.data(), 1, MSG_NOSIGNAL);
  });
  start_child(kHour / 4);
  start_child(kHour * 3 / 4);
  const bool whole = ::write(ends[0], bytes.data(), bytes.size()) == std::ssize(bytes) &&
                     ::recv(ends[0], bytes.data(), 2, MSG_WAITALL) == 2;
  ::close(ends[0]);
  sigset_t blocked;
  return whole && ::sigprocmask(SIG_BLOCK, nullptr, &blocked) == 0 &&
         ::sigismember(&blocked, SIGCHLD) == 0;
}

// The signal is still ignored when the write begins.
bool interrupt_a_writer() {
  std::array<int, 2> ends{};
  if (::pipe(ends.data()) != 0) return false;
  const std::vector<char> bytes(1 << 20);
  ssize_t written = 0;
  std::thread writer([&] { written = ::write(ends[1], bytes.data(), bytes.size()); });
  std::this_thread::sleep_for(1h);
  std::signal(SIGURG, [](int) {});
  ::pthread_kill(writer.native_handle(), SIGURG);
  writer.join();
  return written > 0 && written < std::ssize(bytes);
}

// The kernel passes each line on by itself, but every read must find a whole write.
bool read_a_terminal() {
  constexpr int kWrites = 60;
  int master = -1;
  int terminal = -1;
  if (::openpty(&master, &terminal, nullptr, nullptr, nullptr) != 0) return false;
  const std::string lines(1000, '\n');
  const std::jthread writer([&] {
    for (int i = 0; i < kWrites; ++i) {
      std::this_thread::sleep_for(1min);
      std::ignore = ::write(terminal, lines.data(), lines.size());
    }
  });
  std::array<char, 4096> text{};
  for (int i = 0; i < kWrites; ++i) {
    if (::read(master, text.data(), text.size()) != 2 * std::ssize(lines)) ::_exit(1);
  }
  return true;
}

// The one that began to wait first is served first.
bool share_an_eventfd() {
  const int fd = ::eventfd(0, EFD_SEMAPHORE);
  std::vector<int> order;
  std::vector<std::jthread> readers;
  for (int number = 0; number < 3; ++number) {
    readers.emplace_back([&, number] {
      eventfd_t token = 0;
      if (::eventfd_read(fd, &token) == 0) order.push_back(number);
    });
    std::this_thread::sleep_for(10min);
  }
  for (int i = 0; i < 3; ++i) {
    ::eventfd_write(fd, 1);
    std::this_thread::sleep_for(10min);
  }
  return order == std::vector{0, 1, 2};
}

// The new descriptor has the number of one that another thread still reads.
bool reuse_a_number() {
  const int fd = quiet();
  std::thread([fd] {
    eventfd_t never = 0;
    ::eventfd_read(fd, &never);
  }).detach();
  std::this_thread::sleep_for(1h);
  ::close(fd);
  eventfd_t count = 0;
  return ::eventfd(1, 0) == fd && ::eventfd_read(fd, &count) == 0;
}

// The time left of a sleep that a handler ends must not pass to the next.
bool jump_out_of_a_sleep() {
  static sigjmp_buf out;
  std::signal(SIGALRM, [](int) { siglongjmp(out, 1); });
  ::alarm(kHour / 2);
  if (sigsetjmp(out, 1) == 0) ::sleep(5 * kHour);
  return ::sleep(kHour / 2) == 0;
}

// Another thread, which would take the signal too, sleeps on.
bool interrupt_a_semaphore() {
  struct sigaction action {};
  action.sa_handler = [](int) {};
  ::sigaction(SIGALRM, &action, nullptr);
  std::thread([] { std::this_thread::sleep_for(5h); }).detach();
  sem_t never;
  ::sem_init(&never, 0, 0);
  ::alarm(kHour);
  return ::sem_wait(&never) < 0 && errno == EINTR;
}

// The signal comes at any moment of the way into the wait. Meanwhile a timer keeps the run busy.
bool cancel_waiters() {
  std::thread([] { std::this_thread::sleep_for(5h); }).detach();
  for (int lead = 0; lead < 40; ++lead) {
    std::thread waiter([] {
      sem_t never;
      ::sem_init(&never, 0, 0);
      ::sem_wait(&never);
    });
    for (int i = 0; i < lead % 4; ++i) std::this_thread::yield();
    ::pthread_cancel(waiter.native_handle());
    waiter.join();
  }
  return ::sleep(kHour - 1) == 0;
}

// Three wait on one word. The first is woken there, and the others once they are moved to another.
bool share_a_futex() {
  std::array<std::uint32_t, 2> words{};
  std::vector<int> order;
  std::vector<std::jthread> waiters;
  for (int number = 0; number < 3; ++number) {
    waiters.emplace_back([&, number] {
      if (::syscall(SYS_futex, words.data(), FUTEX_WAIT_PRIVATE, 0, nullptr) == 0)
        order.push_back(number);
    });
    std::this_thread::sleep_for(10min);
  }
  const auto wakes_one = [](std::uint32_t& word) {
    const long woken = ::syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
    std::this_thread::sleep_for(10min);
    return woken == 1;
  };
  return wakes_one(words[0]) &&
         ::syscall(SYS_futex, words.data(), FUTEX_CMP_REQUEUE_PRIVATE, 0, 2L, &words[1], 0) == 2 &&
         wakes_one(words[1]) && wakes_one(words[1]) && order == std::vector{0, 1, 2};
}

// Its registers are alike in each lap, and only memory tells them apart.
bool count_in_memory() {
  static std::atomic<long> left = 20'000'000;
#ifdef __x86_64__
  asm volatile("1: subq $1, %0; cmpq $0, %0; jne 1b" : "+m"(left));
#endif
  return ::sleep(kHour) == 0;
}

const std::map<std::string, std::function<bool()>> kWays{
    {"sleep", [] { return ::sleep(kHour) == 0; }},
    {"signal", sleep_until_a_signal},
    {"poll",
     [] {
       pollfd source{quiet(), POLLIN};
       return ::poll(&source, 1, kHour * 1000) == 0 && source.revents == 0;
     }},
    {"select", select_nothing},
    {"epoll", outwait_a_child},
    {"condition",
     [] {
       std::mutex mutex;
       std::unique_lock lock(mutex);
       return std::condition_variable().wait_until(lock, system_clock::now() + 1h) ==
              std::cv_status::timeout;
     }},
    {"timerfd",
     [] {
       const int fd = ::timerfd_create(CLOCK_MONOTONIC, 0);
       const itimerspec quarters{{kHour / 4, 0}, {kHour / 4, 0}};
       ::timerfd_settime(fd, 0, &quarters, nullptr);
       ::sleep(kHour * 3 / 4 + 1);
       eventfd_t missed = 0;
       eventfd_t last = 0;
       return ::eventfd_read(fd, &missed) == 0 && ::eventfd_read(fd, &last) == 0 && missed == 3 &&
              last == 1;
     }},
    {"itimer",
     [] {
       const itimerval once{{}, {kHour, 0}};
       return ::setitimer(ITIMER_REAL, &once, nullptr) == 0 && pause_for(SIGALRM);
     }},
    {"posix-timer",
     [] {
       timer_t timer{};
       const itimerspec once{{}, {kHour, 0}};
       return ::timer_create(CLOCK_REALTIME, nullptr, &timer) == 0 &&
              ::timer_settime(timer, 0, &once, nullptr) == 0 && pause_for(SIGALRM);
     }},
    {"socket",
     [] {
       std::array<int, 2> ends{};
       const timeval limit{kHour, 0};
       char byte = 0;
       ::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
       ::setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
       return ::recv(ends[0], &byte, 1, 0) < 0 && errno == EAGAIN;
     }},
    {"semaphore", interrupt_a_semaphore},
    {"cancel", cancel_waiters},
    {"futex", share_a_futex},
    {"reuse", reuse_a_number},
    {"jump", jump_out_of_a_sleep},
    {"compute", count_in_memory},
    {"pipe", fill_a_pipe},
    {"transfer", transfer_beside_children},
    {"writer", interrupt_a_writer},
    {"terminal", read_a_terminal},
    {"eventfd", share_an_eventfd},
    {"spin",
     [] {
       return after_a_thread_has_slept(1h, [](const std::atomic<bool>& done) {
         while (!done) {
         }
       });
     }},
    {"spin-on-child", spin_on_a_child},
    // These two never end.
    {"spin-for-ever",
     [] {
       static volatile bool done = false;
       while (!done) {
       }
       return true;
     }},
    {"poll-for-ever",
     [] {
       while (::poll(nullptr, 0, 0) == 0) {
       }
       return true;
     }},
    // Its laps differ, so it cannot be told from work.
    {"count",
     [] {
       return after_a_thread_has_slept(1s, [](const std::atomic<bool>& done) {
         for (volatile long laps = 0; !done;) laps = laps + 1;
       });
     }},
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 || !kWays.contains(argv[1])) return 2;
  const auto steady = steady_clock::now();
  const auto calendar = system_clock::now();
  if (!kWays.at(argv[1])()) return 1;
  std::printf("%ld %ld\n", (steady_clock::now() - steady) / 1s,
              (system_clock::now() - calendar) / 1s);
  return 0;
}
