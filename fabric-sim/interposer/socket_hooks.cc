// Hooks on the TCP listeners through which many verbs programs exchange their addresses.
#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>

#include "interposer/addresses.h"
#include "interposer/loader/next.h"
#include "interposer/process.h"

namespace fabric::interposer {
namespace {

int socket_option(int fd, int level, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  return getsockopt(fd, level, name, &value, &size) == 0 ? value : 0;
}

bool binds_every_node(int fd, const sockaddr* address, socklen_t size) {
  if (address == nullptr || size < sizeof(sockaddr_in)) return false;
  if (address->sa_family == AF_INET6 &&
      (size < sizeof(sockaddr_in6) || socket_option(fd, IPPROTO_IPV6, IPV6_V6ONLY) != 0)) {
    return false;
  }
  return is_wildcard(address) && socket_option(fd, SOL_SOCKET, SO_TYPE) == SOCK_STREAM &&
         current_run() != nullptr && on_soft_roce();
}

}  // namespace

// On sim the device library does the same.
FABRIC_HOOK int bind(int fd, const sockaddr* address, socklen_t size) noexcept {
  if (!binds_every_node(fd, address, size)) return FABRIC_NEXT(bind)(fd, address, size);

  const sockaddr_in own = own_address(port_of(address));
  if (address->sa_family == AF_INET) {
    return FABRIC_NEXT(bind)(fd, reinterpret_cast<const sockaddr*>(&own), sizeof own);
  }
  const sockaddr_in6 wide{
      .sin6_family = AF_INET6, .sin6_port = own.sin_port, .sin6_addr = mapped(own.sin_addr)};
  return FABRIC_NEXT(bind)(fd, reinterpret_cast<const sockaddr*>(&wide), sizeof wide);
}

FABRIC_HOOK int listen(int fd, int backlog) noexcept {
  const int result = FABRIC_NEXT(listen)(fd, backlog);
  if (result != 0) return result;

  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  if (getsockname(fd, address, &size) == 0 && port_of(address) != 0 && current_run() != nullptr) {
    run().trace().write(
        {.kind = trace::Kind::kListen, .name = "tcp", .value = ntohs(port_of(address))});
  }
  return 0;
}

}  // namespace fabric::interposer
