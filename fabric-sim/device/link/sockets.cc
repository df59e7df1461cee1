#include "device/link/sockets.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>

#include "base/error.h"
#include "base/hints.h"
#include "base/unseen.h"

namespace fabric::link {
namespace {

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

Fd new_socket() {
  return Fd(
      checked(::socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0), "opening a socket to a peer"));
}

// By way of the directory's descriptor, because its path may not fit in a socket address.
sockaddr_un address_in(int directory, const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::string path = "/proc/self/fd/" + std::to_string(directory) + "/" + name;
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

// A message of one ProcessId and one descriptor.
struct GreetingMessage {
  ProcessId caller;
  iovec data{&caller, sizeof caller};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

}  // namespace

Fd listen_at(int directory, const std::string& name) {
  Fd listener = new_socket();
  const sockaddr_un address = address_in(directory, name);
  ::unlinkat(directory, name.c_str(), 0);  // The slot's last owner left it.
  checked(::syscall(SYS_bind, listener.get(), &address, sizeof address), "binding our socket");
  checked(::syscall(SYS_listen, listener.get(), SOMAXCONN), "listening on our socket");
  return listener;
}

Fd connect_to(int directory, const std::string& name) {
  Fd socket = new_socket();
  const sockaddr_un address = address_in(directory, name);
  return ::syscall(SYS_connect, socket.get(), &address, sizeof address) == 0 ? std::move(socket)
                                                                             : Fd();
}

Fd accept_from(int listener) {
  return Fd(static_cast<int>(::syscall(SYS_accept4, listener, nullptr, nullptr, kSocketFlags)));
}

bool send_greeting(int socket, ProcessId caller, int memory) {
  GreetingMessage message{.caller = caller};
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  rights->cmsg_len = CMSG_LEN(sizeof memory);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), &memory, sizeof memory);
  return ::syscall(SYS_sendmsg, socket, &message.header, MSG_NOSIGNAL) == sizeof caller;
}

std::optional<Greeting> receive_greeting(int socket) {
  GreetingMessage message;
  const long size = ::syscall(SYS_recvmsg, socket, &message.header, MSG_CMSG_CLOEXEC);
  if (size < 0 && errno == EAGAIN) return std::nullopt;
  int memory = -1;
  const cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  if (size == sizeof(ProcessId) && rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    std::memcpy(&memory, CMSG_DATA(rights), sizeof memory);
  }
  return Greeting{message.caller, Fd(memory)};
}

FABRIC_RARE void send_wakeup(int socket) {
  // A full socket has wake-ups enough, and a dead peer is noticed by its hang-up.
  ::syscall(SYS_sendto, unseen(socket), "!", 1, MSG_NOSIGNAL, nullptr, 0);
  if (woke_adapter != nullptr) *woke_adapter = true;
}

bool drain_wakeups(int socket) {
  std::array<char, 256> ignored;
  const long size = read_unseen(socket, ignored.data(), ignored.size());
  return size > 0 || (size < 0 && errno == EAGAIN);
}

bool has_hung_up(int socket) {
  pollfd state{.fd = socket};
  const timespec at_once{};
  return ::syscall(SYS_ppoll, &state, 1, &at_once, nullptr, 0) == 1;
}

}  // namespace fabric::link
