// The memory of a test's transfers. Message n, from 1, has a place and a content of its own, and n
// is also the id of its work request.
#pragma once

#include <arpa/inet.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace scenarios {

inline constexpr int kMostMessages = 200;
inline constexpr std::uint32_t kMessageSize = 256;  // one packet at any MTU
inline constexpr std::uint16_t kPort = 7471;

// What the other end needs for RDMA.
struct RemoteMemory {
  std::uint64_t address = 0;
  std::uint32_t key = 0;
};

class Messages {
 public:
  std::span<std::uint8_t> all() { return bytes_; }
  std::uint64_t address() const { return reinterpret_cast<std::uint64_t>(bytes_.data()); }
  static std::uint64_t offset(int n) { return std::uint64_t{kMessageSize} * (n - 1); }

  void fill(int n) { std::ranges::fill(all().subspan(offset(n), kMessageSize), n); }
  bool holds(int n) {
    return std::ranges::count(all().subspan(offset(n), kMessageSize), n) == kMessageSize;
  }

 private:
  std::vector<std::uint8_t> bytes_ = std::vector<std::uint8_t>(offset(kMostMessages + 1));
};

class SocketAddress {
 public:
  SocketAddress(const std::string& host, std::uint16_t port)
      : address_{.sin_family = AF_INET,
                 .sin_port = htons(port),
                 .sin_addr = {::inet_addr(host.c_str())}} {}
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&address_); }

 private:
  sockaddr_in address_;
};

}  // namespace scenarios
