// Copies, classifies and prints socket addresses.
#include "verbs/address.h"

#include <arpa/inet.h>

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

bool Address::is_wildcard() const {
  if (family() == AF_INET) return storage_.v4.sin_addr.s_addr == INADDR_ANY;
  return std::memcmp(&storage_.v6.sin6_addr, &in6addr_any, sizeof in6addr_any) == 0;
}

bool Address::is_group() const {
  if (family() == AF_INET6) return IN6_IS_ADDR_MULTICAST(&storage_.v6.sin6_addr);
  const uint32_t host = ntohl(storage_.v4.sin_addr.s_addr);
  return IN_MULTICAST(host) || host == INADDR_BROADCAST;
}

std::array<char, INET6_ADDRSTRLEN> Address::text() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  const void* host = &storage_.v6.sin6_addr;
  if (family() == AF_INET) host = &storage_.v4.sin_addr;
  inet_ntop(family(), host, text.data(), text.size());
  return text;
}

}  // namespace daplrxe::verbs
