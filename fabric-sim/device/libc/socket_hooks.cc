// Makes a node's TCP look like a machine's own, for the side channels that verbs programs have.
//
// A listener on the wildcard address gets the node's address instead, so that two nodes, or two
// runs, can use one port. A note in the run's directory then lets
// a client that asks for this host, by any of its addresses, find it.
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <cstdlib>

#include "base/fd.h"
#include "device/engine/connector.h"
#include "device/libc/hook.h"

namespace {

using fabric::board::Run;
using fabric::engine::SocketAddress;
using fabric::wire::Gid;

int socket_option(int fd, int level, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  return ::getsockopt(fd, level, name, &value, &size) == 0 ? value : 0;
}

// Empty unless this is TCP that can carry IPv4, inside a run.
std::optional<SocketAddress> tcp_address(int fd, const sockaddr* address, socklen_t size) {
  if (address == nullptr || size < sizeof(sockaddr_in)) return std::nullopt;
  const bool ipv6 = address->sa_family == AF_INET6 && size >= sizeof(sockaddr_in6);
  if ((!ipv6 && address->sa_family != AF_INET) || Run::current() == nullptr ||
      socket_option(fd, SOL_SOCKET, SO_PROTOCOL) != IPPROTO_TCP ||
      (ipv6 && socket_option(fd, IPPROTO_IPV6, IPV6_V6ONLY) != 0)) {
    return std::nullopt;
  }
  return fabric::engine::from_sockaddr(*address);
}

// Calls bind or connect with an IPv4 address in the socket's own family.
int with_address(decltype(&connect) call, int fd, sa_family_t family, std::uint32_t ip,
                 std::uint16_t port) {
  if (family == AF_INET) {
    const sockaddr_in address{AF_INET, htons(port), {htonl(ip)}};
    return call(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address);
  }
  sockaddr_in6 address{.sin6_family = AF_INET6, .sin6_port = htons(port)};
  std::ranges::copy(Gid::ipv4(ip).bytes, address.sin6_addr.s6_addr);
  return call(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

std::string note_path(const Run& run, std::uint32_t node, std::uint16_t port) {
  return run.directory() + "/sim/" + std::to_string(node) + ".tcp." + std::to_string(port);
}

bool is_listening(std::uint32_t ip, std::uint16_t port) {
  // With SO_REUSEADDR, only a listener is in the way.
  const fabric::Fd probe(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  ::setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  return with_address(FABRIC_NEXT(bind), probe.get(), AF_INET, ip, port) != 0 &&
         errno == EADDRINUSE;
}

// The node that took the wildcard for the port, and still has it: our own first. Zero if none.
std::uint32_t wildcard_listener(const Run& run, std::uint16_t port) {
  for (std::uint32_t i = 0; i < run.settings().nodes; ++i) {
    const std::uint32_t node = (run.node() - 1 + i) % run.settings().nodes + 1;
    if (::access(note_path(run, node, port).c_str(), F_OK) == 0 &&
        is_listening(run.settings().address(node), port)) {
      return node;
    }
  }
  return 0;
}

bool is_this_host(const Gid& ip) {
  const sockaddr_in6 address = fabric::engine::to_sockaddr({ip, 0});
  const fabric::Fd probe(::socket(address.sin6_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return ::syscall(SYS_bind, probe.get(), &address, sizeof address) == 0;
}

bool keeps_wildcard() {
  const char* const value = std::getenv("FABRIC_KEEP_WILDCARD");
  return value != nullptr && *value != '\0' && std::string_view(value) != "0";
}

}  // namespace

// With netlink, libibverbs would find the host's devices and never look in sysfs.
FABRIC_HOOK int socket(int family, int type, int protocol) noexcept {
  if (family == AF_NETLINK && protocol == NETLINK_RDMA && Run::current() != nullptr) {
    errno = EPROTONOSUPPORT;
    return -1;
  }
  return FABRIC_NEXT(socket)(family, type, protocol);
}

FABRIC_HOOK int bind(int fd, const sockaddr* address, socklen_t size) noexcept {
  const auto wanted = tcp_address(fd, address, size);
  if (!wanted || !wanted->ip.is_any() || wanted->port == 0 || keeps_wildcard()) {
    return FABRIC_NEXT(bind)(fd, address, size);
  }
  const Run& run = *Run::current();
  if (with_address(FABRIC_NEXT(bind), fd, address->sa_family, run.settings().address(run.node()),
                   wanted->port) != 0) {
    return -1;
  }
  ::mkdir((run.directory() + "/sim").c_str(), 0700);
  ::mkdir(note_path(run, run.node(), wanted->port).c_str(), 0700);
  return 0;
}

FABRIC_HOOK int connect(int fd, const sockaddr* address, socklen_t size) {
  const auto wanted = tcp_address(fd, address, size);
  if (!wanted) return FABRIC_NEXT(connect)(fd, address, size);
  const Run& run = *Run::current();
  const fabric::board::Settings& settings = run.settings();

  std::uint32_t target = wanted->ip.low_word();
  if (!wanted->ip.is_ipv4() || settings.node_of(target) == 0) {
    const std::uint32_t node = wildcard_listener(run, wanted->port);
    if (node == 0 || !is_this_host(wanted->ip)) return FABRIC_NEXT(connect)(fd, address, size);
    target = settings.address(node);
  }
  // From the node's own address, unless the program has chosen one, in which case this fails.
  const int on = 1;
  ::setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &on, sizeof on);
  with_address(FABRIC_NEXT(bind), fd, address->sa_family, settings.address(run.node()), 0);
  return with_address(FABRIC_NEXT(connect), fd, address->sa_family, target, wanted->port);
}
