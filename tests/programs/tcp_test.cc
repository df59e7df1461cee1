// What a node's TCP sees when another node crashes or is cut off. It runs on node 1 of three, and
// starts itself as an echo server on the others.
#include <fabric-sim/gtest.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <cstdio>
#include <string>
#include <thread>

#include "base/error.h"
#include "base/fd.h"

namespace {

using fabric::checked;
using fabric::Fd;

// Without SO_REUSEADDR: a node that has crashed has no connections left to keep its port.
int serve(int port) {
  const Fd listener(::socket(AF_INET, SOCK_STREAM, 0));
  const sockaddr_in any{AF_INET, htons(static_cast<std::uint16_t>(port))};
  checked(::bind(listener.get(), reinterpret_cast<const sockaddr*>(&any), sizeof any), "bind");
  checked(::listen(listener.get(), 8), "listen");
  std::printf("%d\n", ::getpid());
  std::fclose(stdout);
  for (;;) {
    std::thread([client = Fd(checked(::accept(listener.get(), nullptr, nullptr), "accept"))] {
      for (char byte = 0; ::read(client.get(), &byte, 1) == 1;) ::send(client.get(), &byte, 1, 0);
    }).detach();
  }
}

class Tcp : public testing::Test {
 protected:
  pid_t start_server(int node) const {
    const std::string command = "fabric-sim on " + std::to_string(node) + " -- tcp_test serve " +
                                std::to_string(port_) + " &";
    FILE* const server = ::popen(command.c_str(), "r");
    pid_t pid = 0;
    EXPECT_EQ(std::fscanf(server, "%d", &pid), 1);
    ::pclose(server);
    return pid;
  }

  Fd call(int node, unsigned patience_ms = 0) const {
    addrinfo* found = nullptr;
    const std::string host = "fabric-node" + std::to_string(node);
    EXPECT_EQ(::getaddrinfo(host.c_str(), std::to_string(port_).c_str(), nullptr, &found), 0);
    Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    give_up_after(socket, patience_ms);
    if (::connect(socket.get(), found->ai_addr, found->ai_addrlen) != 0) socket.reset();
    const int error = errno;
    ::freeaddrinfo(found);
    errno = error;
    return socket;
  }

  static void give_up_after(const Fd& socket, unsigned ms) {
    ::setsockopt(socket.get(), IPPROTO_TCP, TCP_USER_TIMEOUT, &ms, sizeof ms);
  }

  // These give zero for an answer, EPIPE for a close, or the socket's error.
  static int answer(const Fd& socket) {
    char byte = 0;
    const ssize_t size = ::read(socket.get(), &byte, 1);
    return size == 1 ? 0 : size == 0 ? EPIPE : errno;
  }
  static int echo(const Fd& socket) {
    return ::send(socket.get(), "x", 1, MSG_NOSIGNAL) == 1 ? answer(socket) : errno;
  }

  static void await_end(pid_t process) {
    const Fd handle(static_cast<int>(::syscall(SYS_pidfd_open, process, 0)));
    pollfd ended{handle.get(), POLLIN};
    if (handle) ::poll(&ended, 1, -1);
  }

  static inline int next_port_ = 7000;
  const int port_ = next_port_++;
};

TEST_F(Tcp, OutlivesAPartitionThatIsNotAskedToCutIt) {
  start_server(2);
  fabric_sim::Fault partition("partition node=2");
  partition.may_not_fire();
  EXPECT_EQ(echo(call(2)), 0);
}

TEST_F(Tcp, TimesOutAcrossAPartitionAndWorksBesideIt) {
  start_server(2);
  start_server(3);
  const Fd across = call(2);
  const Fd beside = call(3);
  ASSERT_EQ(echo(across), 0);
  const fabric_sim::Fault partition("partition from=2 to=1,3 tcp=true");
  give_up_after(across, 100);
  EXPECT_EQ(echo(across), ETIMEDOUT);
  EXPECT_FALSE(call(2, 100));
  EXPECT_EQ(errno, ETIMEDOUT);
  EXPECT_EQ(echo(beside), 0);
  EXPECT_EQ(echo(call(3)), 0);
}

TEST_F(Tcp, TakesUpAgainWhenAPartitionHeals) {
  start_server(2);
  const Fd socket = call(2);
  ASSERT_EQ(echo(socket), 0);
  {
    const fabric_sim::Fault partition("partition node=2 tcp=true");
    ASSERT_EQ(::send(socket.get(), "x", 1, 0), 1);
    tcp_info info{};
    for (socklen_t size = sizeof info; info.tcpi_total_retrans == 0;) {
      pollfd answered{socket.get(), POLLIN};
      ASSERT_EQ(::poll(&answered, 1, 10), 0);
      ::getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size);
    }
  }
  EXPECT_EQ(answer(socket), 0);
  EXPECT_EQ(echo(call(2)), 0);

  const fabric_sim::Fault brief("partition node=2 tcp=true for=1s");
  EXPECT_EQ(echo(socket), 0);
}

TEST_F(Tcp, HearsOfAKill) {
  start_server(2);
  const Fd socket = call(2);
  ASSERT_EQ(echo(socket), 0);
  const fabric_sim::Fault kill("kill node=2");
  EXPECT_EQ(answer(socket), EPIPE);
  EXPECT_TRUE(kill.wait_fired());
}

TEST_F(Tcp, HearsNothingOfACrashUntilTheNodeIsBack) {
  const pid_t server = start_server(2);
  const Fd impatient = call(2);
  const Fd patient = call(2);
  ASSERT_EQ(echo(impatient) + echo(patient), 0);
  const fabric_sim::Fault crash("crash node=2");
  await_end(server);

  give_up_after(impatient, 100);
  EXPECT_EQ(echo(impatient), ETIMEDOUT);
  EXPECT_FALSE(call(2, 100));
  EXPECT_EQ(errno, ETIMEDOUT);
  pollfd news{patient.get(), POLLIN};
  EXPECT_EQ(::poll(&news, 1, 0), 0);

  start_server(2);
  EXPECT_EQ(echo(patient), ECONNRESET);
  EXPECT_EQ(echo(call(2)), 0);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc == 3 && argv[1] == std::string("serve")) return serve(std::stoi(argv[2]));
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
} catch (const std::exception& error) {
  std::fprintf(stderr, "tcp_test: %s\n", error.what());
  return 1;
}
