#include "command/supervisor/roster.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <climits>
#include <utility>

#include "base/error.h"
#include "command/launch/files.h"

namespace fabric::supervisor {

Roster::Roster(const std::string& directory) {
  const std::string path = directory + std::string(board::kNoticePipe);
  if (::mkfifo(path.c_str(), 0600) != 0) throw_errno("cannot make " + path);
  pipe_ = launch::open_file(path, O_RDWR | O_NONBLOCK);
  // Room for a burst of starts while we wait for a processor. The usual size will mostly do.
  ::fcntl(pipe_.get(), F_SETPIPE_SZ, 256 << 10);
}

void Roster::read_notices() {
  for (board::ProcessNotice notice; ::read(fd(), &notice, sizeof notice) == sizeof notice;) {
    notice.name.back() = '\0';
    notice.stack_size == 0 ? take_notice(notice) : read_stack(notice);
  }
}

// It was written together with its notice, so it is there.
void Roster::read_stack(const board::ProcessNotice& notice) {
  constexpr std::size_t kMost = 1000;  // a server may fork a child that crashes for each client
  std::string stack(std::min<unsigned>(notice.stack_size, PIPE_BUF), '\0');
  if (::read(fd(), stack.data(), stack.size()) > 0 && crash_stacks_.size() < kMost) {
    crash_stacks_.push_back({notice, std::move(stack)});
  }
}

void Roster::take_notice(const board::ProcessNotice& notice) {
  using enum board::ProcessNotice::News;
  if (notice.news == kEnded) return note_end(notice.pid, notice.wait_status);
  if (notice.news == kOpens) {
    followed_[notice.writer] = notice.node;
    return;
  }
  if (notice.signal == 0) {
    starts_[notice.pid] = notice;
    dead_.erase(notice.pid);
    return;
  }
  // A start under another parent is that of an earlier process with the same ID.
  const auto start = starts_.find(notice.pid);
  if (start != starts_.end() &&
      (notice.pid == notice.writer || start->second.parent == notice.writer)) {
    add({start->second.node, notice.pid, start->second.name.data(), notice.signal});
  } else if (!notice.may_be_thread) {
    add({notice.node, notice.pid, std::string("a child of ") + notice.name.data(), notice.signal});
  }
}

void Roster::add_crash(const launch::Member& process, int signal) {
  read_notices();
  add({process.node, process.pid, name_of(process), signal});
}

void Roster::add_end(pid_t pid, int wait_status) {
  read_notices();
  note_end(pid, wait_status);
}

void Roster::note_end(pid_t pid, int wait_status) {
  if (const auto found = followed_.extract(pid))
    ends_.push_back({found.mapped(), pid, wait_status});
}

std::vector<ProgramEnd> Roster::take_ends() {
  read_notices();
  return std::exchange(ends_, {});
}

void Roster::add(Crash crash) {
  followed_.erase(crash.pid);
  if (crash.pid == 0 || dead_.insert(crash.pid).second) crashes_.push_back(std::move(crash));
}

std::vector<Crash> Roster::take_crashes() {
  read_notices();
  return std::exchange(crashes_, {});
}

std::set<pid_t> Roster::started_on(int node) {
  read_notices();
  std::set<pid_t> processes;
  for (const auto& [pid, start] : starts_) {
    if (start.node == node) processes.insert(pid);
  }
  return processes;
}

std::string Roster::name_of(const launch::Member& process) const {
  const auto start = starts_.find(process.pid);
  const std::string full = start != starts_.end() ? start->second.name.data() : "";
  return full.starts_with(process.name) ? full : process.name;
}

}  // namespace fabric::supervisor
