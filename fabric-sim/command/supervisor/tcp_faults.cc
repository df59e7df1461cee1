#include "command/supervisor/tcp_faults.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/xattr.h>

#include <array>
#include <cstring>

#include "command/launch/files.h"

namespace fabric::supervisor {
namespace {

bool is_tcp_socket(const std::string& path) {
  std::array<char, 32> protocol{};
  ::getxattr(path.c_str(), "system.sockprotoname", protocol.data(), protocol.size() - 1);
  return std::string_view(protocol.data()).starts_with("TCP");
}

}  // namespace

Instant TcpFaults::perform(Instant now) {
  board::Board& board = run_.board();
  if (!board.may_cut_tcp()) return rules::kNever;
  bring_nodes_back();
  if (board.generation() == generation_ && now < next_) return next_;
  generation_ = board.generation();
  count_partitions(now);
  if (const board::NodeSet changed = update_cuts(now); changed.any()) {
    for (const launch::Member& member : processes_.members()) {
      if (changed[member.node]) apply_cuts(member);
    }
  }
  board.mark_applied(board::Board::kTcp, generation_);
  return next_ = board::next_tcp_change(run_, now);
}

void TcpFaults::before_crash(int node) {
  run_.board().node(node).down = true;
  update_cuts(Clock::now());
  // Its connections are to vanish, and not linger to send their last bytes or to keep a port.
  const linger abort{.l_onoff = 1, .l_linger = 0};
  for (const launch::Member& member : processes_.members()) {
    if (member.node != node) {
      apply_cuts(member);
      continue;
    }
    for_each_socket(member, [&](int socket) {
      ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &abort, sizeof abort);
    });
  }
}

void TcpFaults::after_crash(int node, std::set<pid_t> killed) {
  killed.merge(processes_.roster().started_on(node));
  crashed_[node] = std::move(killed);
}

void TcpFaults::bring_nodes_back() {
  std::erase_if(crashed_, [&](const auto& entry) {
    const auto& [node, earlier] = entry;
    if (std::ranges::includes(earlier, processes_.roster().started_on(node))) return false;
    run_.board().node(node).down = false;
    run_.board().changed();
    return true;
  });
}

// Such a rule has taken effect, even if no RDMA packet ever meets it.
void TcpFaults::count_partitions(Instant now) {
  board::RuleTable& table = run_.board().rules();
  for (board::RuleId id = 1; id <= table.size(); ++id) {
    const board::RuleSlot* const slot = table.find(id);
    if (slot != nullptr && slot->fired == 0 && board::cuts_tcp(run_.board(), *slot, now)) {
      run_.fire(id, {});
    }
  }
}

// Returns the nodes for which something has changed.
board::NodeSet TcpFaults::update_cuts(Instant now) {
  board::NodeSet changed;
  for (std::uint32_t node = 1; node < cuts_.size(); ++node) {
    const board::NodeSet cut = board::cut_off_from(run_, node, now);
    changed[node] = std::exchange(cuts_[node], cut) != cut;
  }
  return changed;
}

void TcpFaults::apply_cuts(const launch::Member& process) {
  const board::NodeSet& cut = cuts_.at(process.node);
  for_each_socket(process, [&](int socket) {
    // One with no peer may have been made deaf for a connect() that is just about to begin.
    const std::optional<std::uint32_t> peer = board::peer_node(socket, run_.settings());
    if (peer ? *peer != 0 : cut.none()) board::set_deaf(socket, cut[peer.value_or(0)]);
  });
}

// From outside, so that it works on a process that is stopped, or static.
void TcpFaults::for_each_socket(const launch::Member& process,
                                const std::function<void(int)>& visit) {
  const Fd handle(static_cast<int>(::syscall(SYS_pidfd_open, process.pid, 0)));
  const std::string descriptors = fmt::format("/proc/{}/fd/", process.pid);
  for (const std::string& number : launch::list_directory(descriptors)) {
    if (!is_tcp_socket(descriptors + number)) continue;
    const Fd socket(
        static_cast<int>(::syscall(SYS_pidfd_getfd, handle.get(), std::stoi(number), 0)));
    if (socket) {
      visit(socket.get());
    } else if ((errno == EPERM || errno == ENOSYS) && !std::exchange(refused_, true)) {
      run_.trace().write(
          {.kind = trace::Kind::kNote,
           .detail = fmt::format("the open TCP connections of {} were not cut: pidfd_getfd: {}. In "
                                 "Docker, add --cap-add SYS_PTRACE",
                                 process.name, std::strerror(errno))});
    }
  }
}

}  // namespace fabric::supervisor
