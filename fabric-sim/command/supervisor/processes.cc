#include "command/supervisor/processes.h"

#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <cassert>
#include <csignal>
#include <utility>

#include "command/launch/status.h"

namespace fabric::supervisor {
namespace {

using namespace std::chrono_literals;

bool has_children() {
  siginfo_t info{};
  return ::waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

}  // namespace

Processes::Processes(std::string directory, std::span<const launch::Role> roles)
    : directory_(std::move(directory)), roster_(directory_) {
  for (const launch::Member& member : members()) spared_.push_back({member.pid, launch::kSpared});
  for (const launch::Role& role : roles) children_.push_back({role.node});
}

void Processes::start(std::size_t role, const launch::Launch& launch) {
  Child& child = children_.at(role);
  assert(child.pid == 0);
  child = {child.node, launch::spawn(launch)};
}

std::vector<launch::Member> Processes::children() const {
  std::vector<launch::Member> children;
  for (const Child& child : children_) {
    if (child.pid != 0) children.push_back({child.pid, child.node});
  }
  std::ranges::sort(children, {}, &launch::Member::pid);
  return children;
}

std::vector<launch::Member> Processes::roots() const {
  std::vector<launch::Member> roots = children();
  roots.insert(roots.end(), spared_.begin(), spared_.end());
  roots.push_back({::getpid(), 0});
  return roots;
}

bool Processes::may_have_any() const { return has_children() || launch::was_visited(directory_); }

std::vector<launch::Member> Processes::members() const {
  return may_have_any() ? launch::find_members(directory_, roots()) : std::vector<launch::Member>{};
}

// By the bare system call: inside another run, its hooks would take our crashes for its own.
void Processes::reap() {
  for (;;) {
    siginfo_t end{};
    ::syscall(SYS_waitid, P_ALL, 0, &end, WEXITED | WNOHANG | WNOWAIT, nullptr);
    if (end.si_pid == 0) return;
    note_end(end);  // while /proc still has it
    ::syscall(SYS_waitid, P_PID, end.si_pid, &end, WEXITED | WNOHANG, nullptr);
  }
}

void Processes::note_end(const siginfo_t& end) {
  const pid_t pid = end.si_pid;
  const int signal = end.si_code == CLD_EXITED ? 0 : end.si_status;
  const auto found = std::ranges::find(children_, pid, &Child::pid);
  Child* const child = found != children_.end() ? &*found : nullptr;
  if (child != nullptr) child->pid = 0;
  if (child == nullptr || (stopping_ && !had_ended(pid))) {
    if (!board::is_crash(signal)) {
      return roster_.add_end(pid, W_EXITCODE(signal != 0 ? 0 : end.si_status, signal));
    }
    if (const auto zombie = launch::identify_zombie(directory_, pid)) {
      roster_.add_crash(*zombie, signal);
    }
    return;
  }
  Exit exit{.status = signal != 0 ? launch::kSignalled + signal : end.si_status, .signal = signal};
  // A shell or a container's launcher in between turns a signal into a status. But the statuses
  // beyond that of SIGPIPE come more often from a main() that returns -ETIMEDOUT or its like.
  if (exit.status > launch::kSignalled && exit.status <= launch::kSignalled + SIGPIPE) {
    exit.signal = exit.status - launch::kSignalled;
  }
  exit.injected = child->struck && exit.signal == SIGKILL;
  child->exit = exit;
}

std::set<pid_t> Processes::signal_node(int node, int signal) {
  std::set<pid_t> reached;
  for (bool more = true; more;) {
    more = false;
    for (const launch::Member& member : members()) {
      if (member.node != node || !reached.insert(member.pid).second) continue;
      ::kill(member.pid, signal);
      more = signal != SIGCONT;
    }
  }
  for (Child& child : children_) {
    if (child.node == node && signal == SIGKILL) child.struck = true;
  }
  return reached;
}

// Polls, since members that came in through `fabric-sim on` or a container are not our children.
// The end of a child cuts the wait short.
bool Processes::await_none(Duration timeout) {
  sigset_t ended;
  sigemptyset(&ended);
  sigaddset(&ended, SIGCHLD);
  const timespec pause = to_timespec(10ms);
  for (const Instant deadline = Clock::now() + timeout; Clock::now() < deadline;) {
    ::sigtimedwait(&ended, nullptr, &pause);
    reap();
    if (spared_.empty() && has_children()) continue;
    const bool none = members().empty();
    reap();
    if (none) return true;
  }
  return false;
}

std::vector<launch::Member> Processes::stop_all() noexcept {
  if (std::exchange(stopping_, true) || !may_have_any()) return {};
  std::vector<launch::Member> left;
  for (launch::Member& member : launch::find_members_and_zombies(directory_, roots())) {
    if (member.ended) {
      zombies_.insert(member.pid);
    } else {
      left.push_back(std::move(member));
    }
  }
  for (const launch::Member& member : left) {
    ::kill(member.pid, SIGTERM);
    ::kill(member.pid, SIGCONT);
  }
  reap();
  // A child that is neither a member nor spared is a standby on its way out, and ours to reap.
  if (left.empty() && (!spared_.empty() || !has_children())) return left;
  if (await_none(2s)) return left;
  launch::kill_members(directory_, roots());
  await_none(10s);  // one that became another user may be beyond us
  return left;
}

}  // namespace fabric::supervisor
