// Requests to the kernel over netlink. It saves a run from starting ip, tc and rdma many times,
// which under emulation costs more than most tests do.
#pragma once

#include <libmnl/libmnl.h>

#include <array>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace fabric::backends::rxe {

// The body of a message or of an attribute: structures and attributes, one after another.
class Payload {
 public:
  Payload() { mnl_nlmsg_put_header(buffer_.data()); }

  template <typename Plain>
  Payload& raw(const Plain& value) {
    std::memcpy(mnl_nlmsg_put_extra_header(header(), sizeof value), &value, sizeof value);
    return *this;
  }
  template <typename Plain>
  Payload& put(std::uint16_t type, const Plain& value) {
    return attribute(type, sizeof value, &value);
  }
  Payload& text(std::uint16_t type, const std::string& value) {
    return attribute(type, value.size() + 1, value.c_str());
  }
  Payload& nest(std::uint16_t type, Payload inner);

  nlmsghdr* header() { return buffer_.data(); }

 private:
  Payload& attribute(std::uint16_t type, std::size_t size, const void* value);

  std::array<nlmsghdr, 64> buffer_{};  // a header, and room behind it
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

  int fd() const { return mnl_socket_get_fd(socket_.get()); }

  // Calls `take` with the body of each reply. Throws std::system_error, whose message is `doing`
  // and the kernel's own explanation.
  void request(const std::string& doing, std::uint16_t type, std::uint16_t flags, Payload body,
               const std::function<void(std::string_view)>& take = {}) const;

 private:
  std::unique_ptr<mnl_socket, int (*)(mnl_socket*)> socket_;
};

}  // namespace fabric::backends::rxe
