#include "command/backends/rxe/netlink.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "base/error.h"

namespace fabric::backends::rxe {
namespace {

std::string_view after(std::string_view bytes, std::size_t length) {
  return bytes.substr(std::min<std::size_t>(NLMSG_ALIGN(length), bytes.size()));
}

// The message that ends a reply: an acknowledgement, an error, or the end of a dump.
void check_ending(const std::string& doing, std::string_view body) {
  const int error = leading<int>(body);
  if (error >= 0) return;
  const std::string_view why = find_attribute(after(body, sizeof(nlmsgerr)), NLMSGERR_ATTR_MSG);
  throw_errno(why.empty() ? doing : doing + " (" + std::string(why.substr(0, why.size() - 1)) + ')',
              -error);
}

}  // namespace

Payload& Payload::append(std::string_view bytes) {
  bytes_ += bytes;
  bytes_.resize(NLMSG_ALIGN(bytes_.size()));
  return *this;
}

Payload& Payload::attribute(std::uint16_t type, std::string_view value) {
  return raw(nlattr{static_cast<std::uint16_t>(sizeof(nlattr) + value.size()), type}).append(value);
}

std::string_view find_attribute(std::string_view attributes, std::uint16_t type) {
  for (nlattr header; (header = leading<nlattr>(attributes)).nla_len >= sizeof header;) {
    if ((header.nla_type & NLA_TYPE_MASK) == type) {
      return after(attributes.substr(0, header.nla_len), sizeof header);
    }
    attributes = after(attributes, header.nla_len);
  }
  return {};
}

Netlink::Netlink(int protocol)
    : socket_(checked(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol),
                      "cannot open a netlink socket")) {
  // Errors come with words, and without a copy of the request.
  for (const int on = 1; const int option : {NETLINK_EXT_ACK, NETLINK_CAP_ACK}) {
    ::setsockopt(fd(), SOL_NETLINK, option, &on, sizeof on);
  }
}

void Netlink::request(const std::string& doing, std::uint16_t type, std::uint16_t flags,
                      const Payload& body,
                      const std::function<void(std::string_view)>& take) const {
  const nlmsghdr head{.nlmsg_len = static_cast<std::uint32_t>(sizeof head + body.bytes().size()),
                      .nlmsg_type = type,
                      .nlmsg_flags = static_cast<std::uint16_t>(flags | NLM_F_REQUEST | NLM_F_ACK)};
  const std::string message = Payload().raw(head).bytes() + body.bytes();
  if (::send(fd(), message.data(), message.size(), 0) < 0) throw_errno(doing);

  for (std::array<char, 1 << 15> buffer;;) {
    const ssize_t size = ::recv(fd(), buffer.data(), buffer.size(), 0);
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) throw_errno(doing);
    std::string_view replies(buffer.data(), size);
    for (nlmsghdr reply; (reply = leading<nlmsghdr>(replies)).nlmsg_len >= sizeof reply;) {
      const std::string_view content = after(replies.substr(0, reply.nlmsg_len), sizeof reply);
      if (reply.nlmsg_type == NLMSG_ERROR || reply.nlmsg_type == NLMSG_DONE) {
        return check_ending(doing, content);
      }
      if (take) take(content);
      replies = after(replies, reply.nlmsg_len);
    }
  }
}

}  // namespace fabric::backends::rxe
