// A node's own address. On the kernel's back ends all nodes share one network namespace, so a
// program that leaves its address open must be given its node's.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>

namespace fabric::interposer {

sockaddr_in own_address(in_port_t port = 0);
// The form that an IPv4 address has in an IPv6 socket or a GID.
in6_addr mapped(in_addr address);

// Whether it is the IPv4 or the IPv6 "any" address.
bool is_wildcard(const sockaddr* address);
bool is_a_nodes_ipv4(const sockaddr* address);
// Whether a bind or a resolution, with these addresses if any, should be given own_address().
bool leaves_address_open(const sockaddr* source, const sockaddr* destination);
// In network byte order; zero for other families.
in_port_t port_of(const sockaddr* address);

// The node of a peer that has the address; zero if that is not known. On hca all nodes have one
// address, so there the peer is taken to be the other of two.
std::uint32_t peer_at(const sockaddr* address);
std::uint32_t peer_at(const in6_addr& address);

}  // namespace fabric::interposer
