// Requests to the kernel over netlink. It saves a run from starting ip, tc and rdma many times,
// which under emulation costs more than most tests do.
#pragma once

#include <linux/netlink.h>

#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>

#include "base/fd.h"

namespace fabric::backends::rxe {

// The body of a message or of an attribute: structures and attributes, one after another.
class Payload {
 public:
  template <typename Plain>
  Payload& raw(const Plain& value) {
    return append({reinterpret_cast<const char*>(&value), sizeof value});
  }
  template <typename Plain>
  Payload& put(std::uint16_t type, const Plain& value) {
    return attribute(type, {reinterpret_cast<const char*>(&value), sizeof value});
  }
  Payload& text(std::uint16_t type, const std::string& value) {
    return attribute(type, {value.c_str(), value.size() + 1});
  }
  Payload& nest(std::uint16_t type, const Payload& inner) { return attribute(type, inner.bytes_); }

  const std::string& bytes() const { return bytes_; }

 private:
  Payload& append(std::string_view bytes);
  Payload& attribute(std::uint16_t type, std::string_view value);

  std::string bytes_;
};

// The structure that the bytes start with. What they lack of it is zero.
template <typename Plain>
Plain leading(std::string_view bytes) {
  Plain value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

// The value of one attribute in a row of them; empty if it is absent.
std::string_view find_attribute(std::string_view attributes, std::uint16_t type);

inline constexpr std::uint16_t kCreate = NLM_F_CREATE | NLM_F_EXCL;
inline constexpr std::uint16_t kCreateOrChange = NLM_F_CREATE;

// It speaks to the network namespace in which it was made, and keeps that alive.
class Netlink {
 public:
  explicit Netlink(int protocol);

  int fd() const { return socket_.get(); }

  // Calls `take` with the body of each reply. Throws std::system_error, whose message is `doing`
  // and the kernel's own explanation.
  void request(const std::string& doing, std::uint16_t type, std::uint16_t flags,
               const Payload& body, const std::function<void(std::string_view)>& take = {}) const;

 private:
  Fd socket_;
};

}  // namespace fabric::backends::rxe
