// Makes a node's TCP look like a machine's own, for the side channels that verbs programs have.
//
// A listener on a fixed port of the wildcard address gets the node's address instead, so that two
// nodes, or two runs, can use one port. A note in the run's directory then lets a client that asks
// for this host, by any of its addresses, find it. On hca the nodes have no addresses of their own.
//
// A new connection to or from a node that is cut off is made deaf: see shared/board/tcp_cuts.h.
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <string>

#include "base/fd.h"
#include "interposer/addresses.h"
#include "interposer/host/node.h"
#include "interposer/loader/next.h"
#include "shared/board/role_variables.h"
#include "shared/board/tcp_cuts.h"

namespace fabric::interposer {
namespace {

int socket_option(int fd, int level, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  return getsockopt(fd, level, name, &value, &size) == 0 ? value : 0;
}

// Zero unless the socket and the address can carry IPv4, and the nodes have addresses.
int protocol_of(int fd, const sockaddr* address, socklen_t size) {
  if (address == nullptr || size < sizeof(sockaddr_in)) return 0;
  const bool ipv6 = address->sa_family == AF_INET6 && size >= sizeof(sockaddr_in6);
  if ((!ipv6 && address->sa_family != AF_INET) || current_run() == nullptr || on_hca() ||
      (ipv6 && socket_option(fd, IPPROTO_IPV6, IPV6_V6ONLY) != 0)) {
    return 0;
  }
  return socket_option(fd, SOL_SOCKET, SO_PROTOCOL);
}

// Calls bind or connect with a node's address, in the socket's own family.
int at_node(decltype(&::connect) call, int fd, sa_family_t family, std::uint32_t node,
            in_port_t port) {
  const sockaddr_in narrow{AF_INET, port, {htonl(run().settings().address(node))}};
  if (family == AF_INET) return call(fd, reinterpret_cast<const sockaddr*>(&narrow), sizeof narrow);
  const sockaddr_in6 wide{AF_INET6, port, 0, mapped(narrow.sin_addr)};
  return call(fd, reinterpret_cast<const sockaddr*>(&wide), sizeof wide);
}

std::string wildcard_note(std::uint32_t node, in_port_t port) {
  return run().directory() + "/sim/" + std::to_string(node) + ".tcp." + std::to_string(ntohs(port));
}

// The node that took the wildcard for the port, and still listens: our own first. Zero if none.
std::uint32_t wildcard_listener(in_port_t port) {
  const std::uint32_t nodes = run().settings().nodes;
  for (std::uint32_t i = 0; i < nodes; ++i) {
    const std::uint32_t node = (run().node() - 1 + i) % nodes + 1;
    if (::access(wildcard_note(node, port).c_str(), F_OK) != 0) continue;
    // With SO_REUSEADDR, only a listener is in the way.
    const Fd probe(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int on = 1;
    ::setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (at_node(FABRIC_NEXT(bind), probe.get(), AF_INET, node, port) != 0 && errno == EADDRINUSE) {
      return node;
    }
  }
  return 0;
}

bool is_this_host(const sockaddr* address, socklen_t size) {
  sockaddr_in6 any_port{};
  std::memcpy(&any_port, address, std::min<std::size_t>(size, sizeof any_port));
  any_port.sin6_port = 0;
  const Fd probe(::socket(address->sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return FABRIC_NEXT(bind)(probe.get(), reinterpret_cast<sockaddr*>(&any_port), sizeof any_port) ==
         0;
}

// The supervisor sees to the connections that exist when a cut begins or ends, and this to new
// ones. It looks again afterwards, since the supervisor may have come in between. Keeps errno.
void follow_tcp_cuts(int fd, std::uint32_t peer) {
  if (peer == 0 || !run().board().may_cut_tcp()) return;
  const int saved = errno;
  for (std::optional<bool> applied;;) {
    const bool cut = board::cut_off_from(run(), run().node(), Clock::now())[peer];
    if (std::exchange(applied, cut) == cut) break;
    board::set_deaf(fd, cut);
  }
  errno = saved;
}

int accepted(int fd) {
  if (fd >= 0 && current_run() != nullptr && run().board().may_cut_tcp() &&
      socket_option(fd, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_TCP) {
    follow_tcp_cuts(fd, board::peer_node(fd, run().settings()).value_or(0));
  }
  return fd;
}

}  // namespace

FABRIC_HOOK int bind(int fd, const sockaddr* address, socklen_t size) noexcept {
  if (protocol_of(fd, address, size) != IPPROTO_TCP || !is_wildcard(address) ||
      port_of(address) == 0 || board::keeps_wildcard()) {
    return FABRIC_NEXT(bind)(fd, address, size);
  }
  const in_port_t port = port_of(address);
  if (at_node(FABRIC_NEXT(bind), fd, address->sa_family, run().node(), port) != 0) return -1;
  ::mkdir((run().directory() + "/sim").c_str(), 0700);
  ::mkdir(wildcard_note(run().node(), port).c_str(), 0700);
  return 0;
}

FABRIC_HOOK int connect(int fd, const sockaddr* address, socklen_t size) {
  // Programs connect a UDP socket to learn which of their addresses leads to a peer.
  const int protocol = protocol_of(fd, address, size);
  const bool tcp = protocol == IPPROTO_TCP;
  if (!tcp && protocol != IPPROTO_UDP) return FABRIC_NEXT(connect)(fd, address, size);
  const bool names_a_node = is_a_nodes_ipv4(address);
  const std::uint32_t listener = names_a_node || !tcp ? 0 : wildcard_listener(port_of(address));
  const bool redirects = listener != 0 && is_this_host(address, size);
  if (names_a_node || redirects) {
    // From the node's own address, unless the program has chosen one, in which case this fails.
    const int on = 1;
    ::setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &on, sizeof on);
    at_node(FABRIC_NEXT(bind), fd, address->sa_family, run().node(), 0);
  }
  const std::uint32_t peer = redirects ? listener : names_a_node && tcp ? peer_at(address) : 0;
  follow_tcp_cuts(fd, peer);
  const int result =
      redirects ? at_node(FABRIC_NEXT(connect), fd, address->sa_family, listener, port_of(address))
                : FABRIC_NEXT(connect)(fd, address, size);
  follow_tcp_cuts(fd, peer);
  return result;
}

FABRIC_HOOK int accept4(int listener, sockaddr* peer, socklen_t* size, int flags) {
  return accepted(FABRIC_NEXT(accept4)(listener, peer, size, flags));
}

FABRIC_HOOK int accept(int listener, sockaddr* peer, socklen_t* size) {
  return accepted(FABRIC_NEXT(accept)(listener, peer, size));
}

FABRIC_HOOK int listen(int fd, int backlog) noexcept {
  const int result = FABRIC_NEXT(listen)(fd, backlog);
  if (result != 0) return result;

  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  if (getsockname(fd, address, &size) == 0 && port_of(address) != 0 && current_run() != nullptr) {
    run().trace().write({.kind = trace::Kind::kListen,
                         .name = "tcp",
                         .value = ntohs(port_of(address)),
                         .detail = board::own_role()});
  }
  return 0;
}

}  // namespace fabric::interposer
