// Netlink, for iproute2's `rdma` and `ip`. They have one thread, and read each answer before they
// ask again, so ours can wait in one place until they do. Other programs get no RDMA netlink: with
// it, libibverbs would find the host's devices, and never look in sysfs.
#include <linux/netlink.h>
#include <sys/socket.h>

#include <cerrno>
#include <vector>

#include "device/libc/hook.h"
#include "device/uabi/netlink.h"

namespace {

namespace uabi = fabric::uabi;
using fabric::board::Run;

// Stands in for RDMA's, which the kernel may lack. Nothing is ever sent on it.
constexpr int kStandInProtocol = NETLINK_USERSOCK;

constinit bool is_iproute = false;
constinit int answered_socket = -1;

std::string& unread_answer() {
  static auto* const messages = new std::string();
  return *messages;
}

[[gnu::constructor]] void recognise_iproute() {
  const std::string_view program = program_invocation_short_name;
  is_iproute = (program == "ip" || program == "rdma") && Run::current() != nullptr;
  // Signal handlers send, and must not be the ones to call dlsym.
  [](auto...) {}(FABRIC_NEXT(send), FABRIC_NEXT(sendto), FABRIC_NEXT(sendmsg),
                 FABRIC_NEXT(recvmsg));
}

// False if the kernel is to get the request.
bool answer_request(int fd, const void* request, std::size_t size) {
  sockaddr_nl own{};
  socklen_t length = sizeof own;
  if (::getsockname(fd, reinterpret_cast<sockaddr*>(&own), &length) != 0 ||
      own.nl_family != AF_NETLINK) {
    return false;
  }
  int protocol = -1;
  length = sizeof protocol;
  ::getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &length);
  if (protocol != NETLINK_ROUTE && protocol != kStandInProtocol) return false;

  const Run& run = *Run::current();
  std::vector<uabi::PortFacts> ports;
  for (std::uint32_t device = 0; device < run.settings().devices; ++device) {
    ports.emplace_back(uabi::facts_of(run, device)).down = uabi::is_port_down(run, device);
  }
  const uabi::NetlinkAnswer answer =
      uabi::answer_netlink(protocol == NETLINK_ROUTE ? protocol : NETLINK_RDMA,
                           {static_cast<const char*>(request), size}, own.nl_pid, ports);
  unread_answer() = answer.messages;
  answered_socket = answer.messages.empty() ? -1 : fd;
  return answer.complete;
}

ssize_t receive_answer(msghdr& message, int flags) {
  const std::string& answer = unread_answer();
  const iovec& into = *message.msg_iov;
  const std::size_t copied = answer.copy(static_cast<char*>(into.iov_base), into.iov_len);
  *static_cast<sockaddr_nl*>(message.msg_name) = {.nl_family = AF_NETLINK};
  message.msg_namelen = sizeof(sockaddr_nl);
  message.msg_controllen = 0;
  message.msg_flags = copied < answer.size() ? MSG_TRUNC : 0;
  if ((flags & MSG_PEEK) == 0) answered_socket = -1;
  return static_cast<ssize_t>((flags & MSG_TRUNC) != 0 ? answer.size() : copied);
}

}  // namespace

FABRIC_HOOK int socket(int family, int type, int protocol) noexcept {
  if (family != AF_NETLINK || protocol != NETLINK_RDMA || Run::current() == nullptr) {
    return FABRIC_NEXT(socket)(family, type, protocol);
  }
  if (is_iproute) return FABRIC_NEXT(socket)(family, type, kStandInProtocol);
  errno = EPROTONOSUPPORT;
  return -1;
}

FABRIC_HOOK ssize_t send(int fd, const void* data, size_t size, int flags) {
  if (is_iproute && answer_request(fd, data, size)) return static_cast<ssize_t>(size);
  return FABRIC_NEXT(send)(fd, data, size, flags);
}

FABRIC_HOOK ssize_t sendto(int fd, const void* data, size_t size, int flags, const sockaddr* to,
                           socklen_t to_size) {
  if (is_iproute && answer_request(fd, data, size)) return static_cast<ssize_t>(size);
  return FABRIC_NEXT(sendto)(fd, data, size, flags, to, to_size);
}

FABRIC_HOOK ssize_t sendmsg(int fd, const msghdr* message, int flags) {
  if (is_iproute && message->msg_iovlen == 1 &&
      answer_request(fd, message->msg_iov->iov_base, message->msg_iov->iov_len)) {
    return static_cast<ssize_t>(message->msg_iov->iov_len);
  }
  return FABRIC_NEXT(sendmsg)(fd, message, flags);
}

FABRIC_HOOK ssize_t recvmsg(int fd, msghdr* message, int flags) {
  if (is_iproute && fd == answered_socket && message->msg_iovlen == 1 &&
      message->msg_namelen >= sizeof(sockaddr_nl)) {
    return receive_answer(*message, flags);
  }
  return FABRIC_NEXT(recvmsg)(fd, message, flags);
}
