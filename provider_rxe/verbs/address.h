// An IPv4 or IPv6 socket address, held by value.
#pragma once

#include <netinet/in.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>

namespace daplrxe::verbs {

class Address {
 public:
  // Nothing, unless `address` is of one of the two families.
  static std::optional<Address> from(const sockaddr* address);

  sockaddr* get() { return &storage_.any; }
  int family() const { return storage_.any.sa_family; }
  uint16_t port() const { return ntohs(storage_.v4.sin_port); }
  Address with_port(uint16_t port) const;

  bool is_wildcard() const;
  bool is_group() const;  // Multicast or broadcast.

  // Whether the last of these bytes are the host's.
  bool ends(std::span<const uint8_t, sizeof(in6_addr)> bytes) const;

  std::array<char, INET6_ADDRSTRLEN> text() const;

 private:
  std::span<const uint8_t> host() const;

  union {
    sockaddr_in6 v6;
    sockaddr_in v4;  // Its port lies where that of `v6` does.
    sockaddr any;
  } storage_{};
};

}  // namespace daplrxe::verbs
