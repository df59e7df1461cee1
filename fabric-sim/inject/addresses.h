// A node's own address. On the kernel's back ends all nodes share one network namespace, so a
// program that leaves its address open must be given its node's.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>

namespace fabric::inject {

sockaddr_in own_address(in_port_t port = 0);

// Whether it is the IPv4 or the IPv6 "any" address.
bool is_wildcard(const sockaddr* address);
// Whether a bind or a resolution, with these addresses if any, should be given own_address().
bool leaves_address_open(const sockaddr* source, const sockaddr* destination);
// In network byte order; zero for other families.
in_port_t port_of(const sockaddr* address);

// The node that has the address; zero if none does. IPv4 addresses may be mapped, as in a GID.
std::uint32_t node_at(const sockaddr* address);
std::uint32_t node_at(const in6_addr& address);

}  // namespace fabric::inject
