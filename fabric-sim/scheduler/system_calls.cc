#include "scheduler/system_calls.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

#include "base/unseen.h"
#include "shared/schedule/calls.h"

namespace fabric::scheduler {
namespace {

#define FABRIC_CALL(name, ...) \
  SystemCall { SYS_##name, #name, __VA_ARGS__ }

constexpr auto kSystemCalls = [] {
  using enum SystemCall::Kind;
  using enum Limit::Unit;
  return std::array{
      SystemCall{schedule::kSystemCall, "request", kRequest},
      FABRIC_CALL(futex, kFutex),
      FABRIC_CALL(read, kRead),
      FABRIC_CALL(readv, kRead),
      FABRIC_CALL(preadv2, kRead),
      FABRIC_CALL(recvfrom, kRead),
      FABRIC_CALL(recvmsg, kRead),
      FABRIC_CALL(recvmmsg, kRead),
      FABRIC_CALL(accept, kRead),
      FABRIC_CALL(accept4, kRead),
      FABRIC_CALL(write, kWrite),
      FABRIC_CALL(writev, kWrite),
      FABRIC_CALL(pwritev2, kWrite),
      FABRIC_CALL(sendto, kWrite),
      FABRIC_CALL(sendmsg, kWrite),
      FABRIC_CALL(sendmmsg, kWrite),
      FABRIC_CALL(sendfile, kWrite),
      FABRIC_CALL(shutdown, kWrite),
      FABRIC_CALL(close, kClose),
      FABRIC_CALL(connect, kSocket),
      FABRIC_CALL(listen, kSocket),
      FABRIC_CALL(poll, kPoll, {kMilliseconds, 2}),
      FABRIC_CALL(ppoll, kPoll, {kTimespec, 2}),
      FABRIC_CALL(epoll_wait, kPoll, {kMilliseconds, 3}),
      FABRIC_CALL(epoll_pwait, kPoll, {kMilliseconds, 3}),
      FABRIC_CALL(epoll_pwait2, kPoll, {kTimespec, 3}),
      FABRIC_CALL(select, kSelect, {kTimeval, 4}),
      FABRIC_CALL(pselect6, kSelect, {kTimespec, 4}),
      FABRIC_CALL(epoll_ctl, kPlain),
      FABRIC_CALL(splice, kPlain),
      FABRIC_CALL(flock, kPlain),
      FABRIC_CALL(pause, kAwaitSignal),
      FABRIC_CALL(rt_sigsuspend, kAwaitSignal),
      FABRIC_CALL(rt_sigtimedwait, kAwaitSignal, {kTimespec, 2, -EAGAIN}),
      FABRIC_CALL(semop, kPlain),
      FABRIC_CALL(semtimedop, kPlain, {kTimespec, 3, -EAGAIN}),
      FABRIC_CALL(msgsnd, kPlain),
      FABRIC_CALL(msgrcv, kPlain),
      FABRIC_CALL(mq_timedsend, kPlain, {kTimespec, 4, -ETIMEDOUT, true}),
      FABRIC_CALL(mq_timedreceive, kPlain, {kTimespec, 4, -ETIMEDOUT, true}),
      FABRIC_CALL(wait4, kAwaitSignal),
      FABRIC_CALL(waitid, kAwaitSignal),
      FABRIC_CALL(nanosleep, kSleep, {kTimespec, 0}),
      FABRIC_CALL(clock_nanosleep, kSleep, {kTimespec, 2}),
      FABRIC_CALL(kill, kKill),
      FABRIC_CALL(tkill, kKill),
      FABRIC_CALL(tgkill, kKill),
      FABRIC_CALL(rt_sigqueueinfo, kKill),
      FABRIC_CALL(rt_tgsigqueueinfo, kKill),
      FABRIC_CALL(pidfd_send_signal, kKill),
      FABRIC_CALL(execve, kExec),
      FABRIC_CALL(execveat, kExec),
      FABRIC_CALL(sched_yield, kYield),
      FABRIC_CALL(clock_gettime, kClock),
      FABRIC_CALL(gettimeofday, kClock),
      FABRIC_CALL(time, kClock),
      FABRIC_CALL(alarm, kTimer),
      FABRIC_CALL(setitimer, kTimer),
      FABRIC_CALL(getitimer, kTimer),
      FABRIC_CALL(timerfd_settime, kTimer),
      FABRIC_CALL(timerfd_gettime, kTimer),
      FABRIC_CALL(timer_settime, kTimer),
      FABRIC_CALL(timer_gettime, kTimer),
      FABRIC_CALL(timer_delete, kTimer),
      FABRIC_CALL(timer_create, kNewTimer),
      FABRIC_CALL(timerfd_create, kNewTimer),
      FABRIC_CALL(getrandom, kRandom),
  };
}();

// Only the commands that wait for a lock are heard of.
constexpr SystemCall kFcntl = FABRIC_CALL(fcntl, SystemCall::Kind::kPlain);
constexpr SystemCall kOther{Registers::kNoCall, "syscall"};

#undef FABRIC_CALL

}  // namespace

const SystemCall& system_call(long number) {
  const auto* found = std::ranges::find(kSystemCalls, number, &SystemCall::number);
  return found != kSystemCalls.end() ? *found : number == kFcntl.number ? kFcntl : kOther;
}

Limit limit_of(const Registers& call) {
  Limit limit = system_call(call.call()).limit;
  if (call.call() == SYS_clock_nanosleep) limit.absolute = (call.argument(1) & TIMER_ABSTIME) != 0;
  if (call.call() != SYS_futex) return limit;
  switch (static_cast<int>(call.argument(1)) & FUTEX_CMD_MASK) {
    case FUTEX_WAIT: return {Limit::Unit::kTimespec, 3, -ETIMEDOUT};
    case FUTEX_WAIT_BITSET:
    case FUTEX_WAIT_REQUEUE_PI:
    case FUTEX_LOCK_PI:
    case FUTEX_LOCK_PI2: return {Limit::Unit::kTimespec, 3, -ETIMEDOUT, true};
    default: return {};
  }
}

std::vector<sock_filter> seccomp_filter() {
  constexpr sock_filter kAllow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  constexpr sock_filter kTrace = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE);
  std::vector<sock_filter> program;
  const auto load = [&](std::uint32_t offset) {
    program.push_back(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset));
  };
  const auto trace_if = [&](long value) {
    program.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<std::uint32_t>(value), 0, 1));
    program.push_back(kTrace);
  };
  const auto allow_unless = [&](std::uint32_t value) {
    program.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 1, 0));
    program.push_back(kAllow);
  };
  load(offsetof(seccomp_data, arch));
  allow_unless(AUDIT_ARCH_X86_64);
  load(offsetof(seccomp_data, args[0]) + sizeof(std::uint32_t));
  program.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kUnseenMark, 0, 1));
  program.push_back(kAllow);
  load(offsetof(seccomp_data, nr));
  for (const SystemCall& call : kSystemCalls) trace_if(call.number);
  allow_unless(kFcntl.number);
  load(offsetof(seccomp_data, args[1]));
  trace_if(F_SETLKW);
  trace_if(F_OFD_SETLKW);
  program.push_back(kAllow);
  return program;
}

}  // namespace fabric::scheduler
