#include "command/supervisor/processes.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "command/launch/status.h"

namespace fabric::supervisor {
namespace {

using namespace std::chrono_literals;

bool has_children() {
  siginfo_t info{};
  return ::waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

}  // namespace

Processes::Processes(std::string directory) : directory_(std::move(directory)) {
  for (const launch::Member& member : members()) spared_.push_back({member.pid, launch::kSpared});
}

std::vector<launch::Member> Processes::children() const {
  std::vector<launch::Member> children;
  for (const Child* child : {&command_, &server_}) {
    if (child->pid != 0) children.push_back({child->pid, child->node});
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

void Processes::reap() {
  int status = 0;
  for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
    Child* child = pid == command_.pid ? &command_ : pid == server_.pid ? &server_ : nullptr;
    if (child == nullptr) continue;
    child->pid = 0;
    if (stopping_) continue;
    Exit exit{.status = launch::shell_status(status)};
    // A shell or a container's launcher in between turns a signal into a status. But the statuses
    // beyond that of SIGPIPE come more often from a main() that returns -ETIMEDOUT or its like.
    if (exit.status > launch::kSignalled &&
        (WIFSIGNALED(status) || exit.status <= launch::kSignalled + SIGPIPE)) {
      exit.signal = exit.status - launch::kSignalled;
    }
    exit.injected = child->struck && exit.signal == SIGKILL;
    child->exit = exit;
  }
}

bool Processes::signal_node(int node, int signal) {
  std::set<pid_t> reached;
  for (bool more = true; more;) {
    more = false;
    for (const launch::Member& member : members()) {
      if (member.node != node || !reached.insert(member.pid).second) continue;
      ::kill(member.pid, signal);
      more = signal != SIGCONT;
    }
  }
  for (Child* child : {&command_, &server_}) {
    if (child->node == node && signal == SIGKILL) child->struck = true;
  }
  return !reached.empty();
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

void Processes::stop_all() noexcept {
  if (stopping_) return;
  reap();
  stopping_ = true;
  const std::vector<launch::Member> left = members();
  // A child that is neither a member nor spared is a standby on its way out, and ours to reap.
  if (left.empty() && (!spared_.empty() || !has_children())) return;
  for (const launch::Member& member : left) {
    ::kill(member.pid, SIGTERM);
    ::kill(member.pid, SIGCONT);
  }
  if (await_none(2s)) return;
  launch::kill_members(directory_, roots());
  await_none(10s);  // one that became another user may be beyond us
}

}  // namespace fabric::supervisor
