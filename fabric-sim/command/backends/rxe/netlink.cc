#include "command/backends/rxe/netlink.h"

#include <cassert>

#include "base/error.h"

namespace fabric::backends::rxe {

Payload& Payload::attribute(std::uint16_t type, std::size_t size, const void* value) {
  [[maybe_unused]] const bool fits =
      mnl_attr_put_check(header(), sizeof buffer_, type, size, value);
  assert(fits);
  return *this;
}

Payload& Payload::nest(std::uint16_t type, Payload inner) {
  return attribute(type, mnl_nlmsg_get_payload_len(inner.header()),
                   mnl_nlmsg_get_payload(inner.header()));
}

std::string_view find_attribute(std::string_view attributes, std::uint16_t type) {
  for (const auto* attr = reinterpret_cast<const nlattr*>(attributes.data());
       mnl_attr_ok(attr, static_cast<int>(attributes.end() - reinterpret_cast<const char*>(attr)));
       attr = mnl_attr_next(attr)) {
    if (mnl_attr_get_type(attr) == type)
      return {mnl_attr_get_str(attr), mnl_attr_get_payload_len(attr)};
  }
  return {};
}

Netlink::Netlink(int protocol)
    : socket_(mnl_socket_open2(protocol, SOCK_CLOEXEC), mnl_socket_close) {
  if (!socket_) throw_errno("cannot open a netlink socket");
  // Errors come with words, and without a copy of the request.
  for (int on = 1; const int option : {NETLINK_EXT_ACK, NETLINK_CAP_ACK}) {
    mnl_socket_setsockopt(socket_.get(), option, &on, sizeof on);
  }
}

void Netlink::request(const std::string& doing, std::uint16_t type, std::uint16_t flags,
                      Payload body, const std::function<void(std::string_view)>& take) const {
  nlmsghdr* const message = body.header();
  message->nlmsg_type = type;
  message->nlmsg_flags = flags | NLM_F_REQUEST | NLM_F_ACK;
  checked(mnl_socket_sendto(socket_.get(), message, message->nlmsg_len), doing.c_str());

  for (std::array<nlmsghdr, 2048> buffer;;) {
    int size = static_cast<int>(
        checked(mnl_socket_recvfrom(socket_.get(), buffer.data(), sizeof buffer), doing.c_str()));
    for (nlmsghdr* reply = buffer.data(); mnl_nlmsg_ok(reply, size);
         reply = mnl_nlmsg_next(reply, &size)) {
      const std::string_view content(static_cast<char*>(mnl_nlmsg_get_payload(reply)),
                                     mnl_nlmsg_get_payload_len(reply));
      if (reply->nlmsg_type != NLMSG_ERROR && reply->nlmsg_type != NLMSG_DONE) {
        if (take) take(content);
        continue;
      }
      if (leading<int>(content) >= 0) return;
      const auto why = find_attribute(content.substr(std::min(content.size(), sizeof(nlmsgerr))),
                                      NLMSGERR_ATTR_MSG);
      throw_errno(why.empty() ? doing : doing + " (" + why.data() + ')', -leading<int>(content));
    }
  }
}

}  // namespace fabric::backends::rxe
