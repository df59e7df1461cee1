// Copies, classifies and prints socket addresses.
#include "verbs/address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>

namespace daplrxe::verbs {

std::optional<Address> Address::from(const sockaddr* address) {
  if (address == nullptr) return std::nullopt;
  const int family = address->sa_family;
  if (family != AF_INET && family != AF_INET6) return std::nullopt;
  Address copy;
  std::memcpy(&copy.storage_, address,
              family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
  return copy;
}

Address Address::with_port(uint16_t port) const {
  Address copy = *this;
  copy.storage_.v4.sin_port = htons(port);
  return copy;
}

std::span<const uint8_t> Address::host() const {
  if (family() == AF_INET6) return storage_.v6.sin6_addr.s6_addr;
  return {reinterpret_cast<const uint8_t*>(&storage_.v4.sin_addr), sizeof(in_addr)};
}

bool Address::ends(std::span<const uint8_t, sizeof(in6_addr)> bytes) const {
  return std::ranges::equal(host(), bytes.last(host().size()));
}

bool Address::is_wildcard() const { return ends(in6addr_any.s6_addr); }

bool Address::is_group() const {
  if (family() == AF_INET6) return IN6_IS_ADDR_MULTICAST(&storage_.v6.sin6_addr);
  const uint32_t number = ntohl(storage_.v4.sin_addr.s_addr);
  return IN_MULTICAST(number) || number == INADDR_BROADCAST;
}

std::array<char, INET6_ADDRSTRLEN> Address::text() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(family(), host().data(), text.data(), text.size());
  return text;
}

}  // namespace daplrxe::verbs
