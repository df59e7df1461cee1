#include "shared/board/tcp_cuts.h"

#include <netinet/ip.h>
#include <sys/socket.h>

namespace fabric::board {
namespace {

template <typename Visit>
void for_each_tcp_rule(Board& board, Visit visit) {
  for (RuleId id = 1; id <= board.rules().size(); ++id) {
    const RuleSlot* const slot = board.rules().find(id);
    if (slot != nullptr && slot->live() && slot->rule.tcp) visit(*slot);
  }
}

}  // namespace

bool cuts_tcp(const Board& board, const RuleSlot& slot, Instant now) {
  return slot.live() && slot.rule.tcp && board.window(slot).has(now) &&
         (slot.rule.when.after == 0 || slot.first_fired.load() != rules::kNever);
}

NodeSet cut_off_from(const Run& run, std::uint32_t node, Instant now) {
  Board& board = run.board();
  const std::uint32_t nodes = run.settings().nodes;
  NodeSet cut;
  for (std::uint32_t other = 1; other <= nodes; ++other) cut[other] = board.node(other).down;
  for_each_tcp_rule(board, [&](const RuleSlot& slot) {
    if (!cuts_tcp(board, slot, now)) return;
    for (std::uint32_t other = 1; other <= nodes; ++other) {
      const rules::Site out{
          .point = rules::Point::kPacket, .node = node, .from = node, .to = other};
      if (selects(slot.rule.where, out) || selects(slot.rule.where, reversed(out))) cut.set(other);
    }
  });
  return cut.reset(node);
}

Instant next_tcp_change(const Run& run, Instant now) {
  Instant next = rules::kNever;
  for_each_tcp_rule(run.board(), [&](const RuleSlot& slot) {
    const rules::Window window = run.board().window(slot);
    for (const Instant edge : {window.opens, window.closes}) {
      if (edge > now) next = std::min(next, edge);
    }
  });
  return next;
}

// Not getpeername(), which knows nothing of a connection that is still being made.
std::optional<std::uint32_t> peer_node(int socket, const Settings& settings) {
  sockaddr_in6 wide{};
  socklen_t size = sizeof wide;
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERNAME, &wide, &size) == 0) {
    const bool mapped = IN6_IS_ADDR_V4MAPPED(&wide.sin6_addr);
    return mapped ? settings.node_of(ntohl(wide.sin6_addr.s6_addr32[3])) : 0;
  }
  sockaddr_in narrow{};  // the size asked for must be no more than the address has
  size = sizeof narrow;
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERNAME, &narrow, &size) != 0) return std::nullopt;
  return settings.node_of(ntohl(narrow.sin_addr.s_addr));
}

void set_deaf(int socket, bool deaf) {
  const int least = deaf ? MAXTTL : 0;
  ::setsockopt(socket, IPPROTO_IP, IP_MINTTL, &least, sizeof least);
}

}  // namespace fabric::board
