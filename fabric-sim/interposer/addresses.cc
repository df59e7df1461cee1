// Between addresses and nodes.
#include "interposer/addresses.h"

#include <cstring>

#include "interposer/process.h"

namespace fabric::interposer {
namespace {

const sockaddr_in& as_ipv4(const sockaddr* address) {
  return *reinterpret_cast<const sockaddr_in*>(address);
}
const sockaddr_in6& as_ipv6(const sockaddr* address) {
  return *reinterpret_cast<const sockaddr_in6*>(address);
}

}  // namespace

sockaddr_in own_address(in_port_t port) {
  return {.sin_family = AF_INET,
          .sin_port = port,
          .sin_addr = {htonl(run().settings().address(run().node()))}};
}

in6_addr mapped(in_addr address) {
  in6_addr wide{};
  wide.s6_addr16[5] = 0xffff;
  wide.s6_addr32[3] = address.s_addr;
  return wide;
}

bool is_wildcard(const sockaddr* address) {
  if (address->sa_family == AF_INET) return as_ipv4(address).sin_addr.s_addr == INADDR_ANY;
  return address->sa_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&as_ipv6(address).sin6_addr);
}

bool is_a_nodes_ipv4(const sockaddr* address) {
  return peer_at(address) != 0 &&
         (address->sa_family == AF_INET || IN6_IS_ADDR_V4MAPPED(&as_ipv6(address).sin6_addr));
}

// An IPv6 wildcard is left alone, since it takes IPv4 too only on some systems.
bool leaves_address_open(const sockaddr* source, const sockaddr* destination) {
  if (current_run() == nullptr || !on_kernel() || own_address().sin_addr.s_addr == 0) return false;
  if (destination != nullptr && destination->sa_family != AF_INET) return false;
  if (source == nullptr || source->sa_family == AF_UNSPEC) return destination != nullptr;
  return source->sa_family == AF_INET && is_wildcard(source);
}

in_port_t port_of(const sockaddr* address) {
  if (address->sa_family == AF_INET) return as_ipv4(address).sin_port;
  return address->sa_family == AF_INET6 ? as_ipv6(address).sin6_port : 0;
}

std::uint32_t peer_at(const sockaddr* address) {
  if (address->sa_family == AF_INET6) return peer_at(as_ipv6(address).sin6_addr);
  return address->sa_family == AF_INET ? peer_at(mapped(as_ipv4(address).sin_addr)) : 0;
}

std::uint32_t peer_at(const in6_addr& address) {
  if (on_hca() && run().settings().nodes > 1)
    return run().settings().nodes == 2 ? 3 - run().node() : 0;
  if (IN6_IS_ADDR_V4MAPPED(&address)) return run().settings().node_of(ntohl(address.s6_addr32[3]));
  // The fabric's own IPv6 addresses, in fd00:fab::/32, end in the node's number.
  const std::uint32_t node = ntohs(address.s6_addr16[7]);
  return ntohl(address.s6_addr32[0]) == 0xfd000fab && node <= run().settings().nodes ? node : 0;
}

}  // namespace fabric::interposer
