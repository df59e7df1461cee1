// Resolves the nodes' host names and addresses. libc is asked about the address in digits, which
// needs no name service, and the name is put into its answer.
#include <arpa/inet.h>
#include <netdb.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "interposer/addresses.h"
#include "interposer/host/node.h"
#include "interposer/loader/next.h"

namespace fabric::interposer {
namespace {

using HostName = std::array<char, board::kHostPrefix.size() + sizeof "250">;

constinit std::array<HostName, board::kMaxNodes + 1> host_names = [] {
  std::array<HostName, board::kMaxNodes + 1> names{};
  for (std::uint32_t node = 1; node < names.size(); ++node) {
    char* end = std::ranges::copy(board::kHostPrefix, names[node].data()).out;
    for (const std::uint32_t place : {100, 10, 1}) {
      if (node >= place) *end++ = static_cast<char>('0' + node / place % 10);
    }
  }
  return names;
}();

struct Host {
  std::uint32_t node = 0;  // zero if the run has none of that name
  std::array<char, INET_ADDRSTRLEN> digits{};
};

Host host_at(std::uint32_t node, in_addr address) {
  Host host{node};
  ::inet_ntop(AF_INET, &address, host.digits.data(), host.digits.size());
  return host;
}

// Nothing if the question is for libc.
std::optional<Host> host_named(const char* name) {
  const auto node = name != nullptr ? board::number_in_host_name(name) : std::nullopt;
  if (!node || current_run() == nullptr) return std::nullopt;
  if (*node == 0 || *node > run().settings().nodes) return Host{};
  return host_at(*node, {htonl(run().settings().address(*node))});
}

std::optional<Host> host_with(const void* address, socklen_t size, int family) {
  if (family != AF_INET || size != sizeof(in_addr) || !is_own_host()) return std::nullopt;
  in_addr ipv4{};
  std::memcpy(&ipv4, address, size);
  const std::uint32_t node = run().settings().node_of(ntohl(ipv4.s_addr));
  return node != 0 ? std::optional(host_at(node, ipv4)) : std::nullopt;
}

hostent* entry_for(const Host& host, int family) {
  h_errno = HOST_NOT_FOUND;
  if (host.node == 0 || family != AF_INET) return nullptr;
  hostent* const entry = FABRIC_NEXT(gethostbyname)(host.digits.data());
  if (entry != nullptr) entry->h_name = host_name_of(host.node);
  return entry;
}

int fill_entry(const Host& host, int family, hostent* entry, char* buffer, std::size_t size,
               hostent** found, int* error) {
  *found = nullptr;
  *error = HOST_NOT_FOUND;
  if (host.node == 0 || family != AF_INET) return 0;
  const int code =
      FABRIC_NEXT(gethostbyname_r)(host.digits.data(), entry, buffer, size, found, error);
  if (*found != nullptr) entry->h_name = host_name_of(host.node);
  return code;
}

}  // namespace

char* host_name_of(std::uint32_t node) { return host_names.at(node).data(); }

FABRIC_HOOK int getaddrinfo(const char* name, const char* service, const addrinfo* hints,
                            addrinfo** found) {
  addrinfo asked = hints != nullptr ? *hints : addrinfo{.ai_flags = AI_V4MAPPED};
  const auto host = (asked.ai_flags & AI_NUMERICHOST) == 0 ? host_named(name) : std::nullopt;
  if (!host) return FABRIC_NEXT(getaddrinfo)(name, service, hints, found);
  if (host->node == 0) return EAI_NONAME;
  asked.ai_flags &= ~AI_ADDRCONFIG;  // a node has IPv4, though the machine may not
  const int code = FABRIC_NEXT(getaddrinfo)(host->digits.data(), service, &asked, found);
  if (code == 0 && (*found)->ai_canonname != nullptr) {
    std::free(std::exchange((*found)->ai_canonname, ::strdup(host_name_of(host->node))));
  }
  return code;
}

FABRIC_HOOK int getnameinfo(const sockaddr* address, socklen_t size, char* name, socklen_t room,
                            char* service, socklen_t service_room, int flags) {
  const bool whole = address != nullptr && size >= sizeof(sockaddr_in) &&
                     (address->sa_family == AF_INET || size >= sizeof(sockaddr_in6));
  if (name == nullptr || room == 0 || (flags & NI_NUMERICHOST) != 0 || !whole || !is_own_host() ||
      peer_at(address) == 0) {
    return FABRIC_NEXT(getnameinfo)(address, size, name, room, service, service_room, flags);
  }
  const std::string_view own = host_name_of(peer_at(address));
  if (own.size() >= room) return EAI_OVERFLOW;
  name[own.copy(name, room)] = '\0';
  if (service == nullptr) return 0;
  return FABRIC_NEXT(getnameinfo)(address, size, nullptr, 0, service, service_room,
                                  flags & ~NI_NAMEREQD);
}

FABRIC_HOOK hostent* gethostbyname(const char* name) {
  const auto host = host_named(name);
  return host ? entry_for(*host, AF_INET) : FABRIC_NEXT(gethostbyname)(name);
}

FABRIC_HOOK hostent* gethostbyname2(const char* name, int family) {
  const auto host = host_named(name);
  return host ? entry_for(*host, family) : FABRIC_NEXT(gethostbyname2)(name, family);
}

FABRIC_HOOK hostent* gethostbyaddr(const void* address, socklen_t size, int family) {
  const auto host = host_with(address, size, family);
  return host ? entry_for(*host, family) : FABRIC_NEXT(gethostbyaddr)(address, size, family);
}

FABRIC_HOOK int gethostbyname_r(const char* name, hostent* entry, char* buffer, std::size_t room,
                                hostent** found, int* error) {
  const auto host = host_named(name);
  return host ? fill_entry(*host, AF_INET, entry, buffer, room, found, error)
              : FABRIC_NEXT(gethostbyname_r)(name, entry, buffer, room, found, error);
}

FABRIC_HOOK int gethostbyname2_r(const char* name, int family, hostent* entry, char* buffer,
                                 std::size_t room, hostent** found, int* error) {
  const auto host = host_named(name);
  return host ? fill_entry(*host, family, entry, buffer, room, found, error)
              : FABRIC_NEXT(gethostbyname2_r)(name, family, entry, buffer, room, found, error);
}

FABRIC_HOOK int gethostbyaddr_r(const void* address, socklen_t size, int family, hostent* entry,
                                char* buffer, std::size_t room, hostent** found, int* error) {
  const auto host = host_with(address, size, family);
  if (host) return fill_entry(*host, family, entry, buffer, room, found, error);
  return FABRIC_NEXT(gethostbyaddr_r)(address, size, family, entry, buffer, room, found, error);
}

}  // namespace fabric::interposer
