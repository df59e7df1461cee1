// Without libmnl, since a preloaded library must not bring another into every program.
#include "device/uabi/netlink.h"

#include <arpa/inet.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <rdma/rdma_netlink.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace fabric::uabi {
namespace {

// Zero where the bytes run out.
template <typename Value>
Value read_start(std::string_view bytes) {
  Value value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

std::string_view beyond(std::string_view bytes, std::size_t size) {
  return bytes.substr(std::min<std::size_t>(NLMSG_ALIGN(size), bytes.size()));
}

// Empty if there is none.
std::string_view find_attribute(std::string_view attributes, std::uint16_t type) {
  for (;;) {
    const auto header = read_start<nlattr>(attributes);
    if (header.nla_len < sizeof header || header.nla_len > attributes.size()) return {};
    if (header.nla_type == type) return beyond(attributes.substr(0, header.nla_len), sizeof header);
    attributes = beyond(attributes, header.nla_len);
  }
}

// The body of a message.
class NetlinkBody {
 public:
  template <typename Value>
  NetlinkBody& start(const Value& value) {
    return append({reinterpret_cast<const char*>(&value), sizeof value});
  }
  template <typename Value>
  NetlinkBody& put(std::uint16_t type, const Value& value) {
    return attribute(type, {reinterpret_cast<const char*>(&value), sizeof value});
  }
  NetlinkBody& put_text(std::uint16_t type, const std::string& text) {
    return attribute(type, {text.c_str(), text.size() + 1});
  }
  const std::string& bytes() const { return bytes_; }

 private:
  NetlinkBody& attribute(std::uint16_t type, std::string_view value) {
    return start(nlattr{static_cast<std::uint16_t>(NLA_HDRLEN + value.size()), type}).append(value);
  }
  NetlinkBody& append(std::string_view part) {
    bytes_.append(part).resize(NLMSG_ALIGN(bytes_.size()));
    return *this;
  }

  std::string bytes_;
};

NetlinkBody device_message(const PortFacts& port) {
  return NetlinkBody()
      .put(RDMA_NLDEV_ATTR_DEV_INDEX, port.device)
      .put_text(RDMA_NLDEV_ATTR_DEV_NAME, port.name)
      .put(RDMA_NLDEV_ATTR_PORT_INDEX, std::uint32_t{1})
      .put_text(RDMA_NLDEV_ATTR_FW_VERSION, "1.0.0")
      .put(RDMA_NLDEV_ATTR_NODE_GUID, port.guid)
      .put(RDMA_NLDEV_ATTR_SYS_IMAGE_GUID, port.guid)
      .put(RDMA_NLDEV_ATTR_DEV_NODE_TYPE, static_cast<std::uint8_t>(port.kind.node_type[0] - '0'));
}

NetlinkBody port_message(const PortFacts& port) {
  constexpr std::uint8_t kDown = 1, kActive = 4, kDisabled = 3, kLinkUp = 5;
  NetlinkBody body;
  body.put(RDMA_NLDEV_ATTR_DEV_INDEX, port.device)
      .put_text(RDMA_NLDEV_ATTR_DEV_NAME, port.name)
      .put(RDMA_NLDEV_ATTR_PORT_INDEX, std::uint32_t{1})
      .put(RDMA_NLDEV_ATTR_PORT_STATE, port.down ? kDown : kActive)
      .put(RDMA_NLDEV_ATTR_PORT_PHYS_STATE, port.down ? kDisabled : kLinkUp);
  if (!port.kind.has_lids) {
    return body.put(RDMA_NLDEV_ATTR_NDEV_INDEX, ::if_nametoindex(port.parent.c_str()))
        .put_text(RDMA_NLDEV_ATTR_NDEV_NAME, port.parent);
  }
  return body.put(RDMA_NLDEV_ATTR_CAP_FLAGS, std::uint64_t{port.capabilities})
      .put(RDMA_NLDEV_ATTR_SUBNET_PREFIX, std::uint64_t{0xfe80} << 48)
      .put(RDMA_NLDEV_ATTR_LID, std::uint32_t{port.lid})
      .put(RDMA_NLDEV_ATTR_SM_LID, std::uint32_t{port.manager_lid})
      .put(RDMA_NLDEV_ATTR_LMC, std::uint8_t{0});
}

NetlinkBody link_message(const PortFacts& port) {
  constexpr unsigned kLowerUp = 1 << 16;  // these are in a header that clashes with libc's
  constexpr std::uint8_t kOperationDown = 2, kOperationUp = 6;
  const unsigned flags = IFF_UP | IFF_BROADCAST | IFF_MULTICAST;
  return NetlinkBody()
      .start(ifinfomsg{.ifi_type = ARPHRD_ETHER,
                       .ifi_index = static_cast<int>(interface_index(port.device)),
                       .ifi_flags = port.down ? flags : flags | IFF_RUNNING | kLowerUp})
      .put_text(IFLA_IFNAME, port.interface)
      .put(IFLA_MTU, port.mtu)
      .put(IFLA_TXQLEN, std::uint32_t{1000})
      .put(IFLA_OPERSTATE, port.down ? kOperationDown : kOperationUp)
      .put(IFLA_ADDRESS, ethernet_address(port.ipv4));
}

NetlinkBody address_message(const PortFacts& port) {
  return NetlinkBody()
      .start(
          ifaddrmsg{AF_INET, 24, IFA_F_PERMANENT, RT_SCOPE_UNIVERSE, interface_index(port.device)})
      .put(IFA_ADDRESS, htonl(port.ipv4))
      .put(IFA_LOCAL, htonl(port.ipv4))
      .put_text(IFA_LABEL, port.interface);
}

class NetlinkExchange {
 public:
  NetlinkExchange(std::string_view request, std::uint32_t asker, std::span<const PortFacts> ports)
      : header_(read_start<nlmsghdr>(request)),
        body_(beyond(request.substr(0, header_.nlmsg_len), sizeof header_)),
        asker_(asker),
        ports_(ports) {}

  NetlinkAnswer about_rdma() {
    const bool of_port =
        header_.nlmsg_type == RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_PORT_GET);
    if (!of_port && header_.nlmsg_type != RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET)) {
      return conclude(EOPNOTSUPP);
    }
    const std::string_view device = find_attribute(body_, RDMA_NLDEV_ATTR_DEV_INDEX);
    if (read_start<std::uint32_t>(find_attribute(body_, RDMA_NLDEV_ATTR_PORT_INDEX)) > 1) {
      return conclude(EINVAL);
    }
    for (const PortFacts& port : ports_) {
      if (device.empty() ? !dumps() : read_start<std::uint32_t>(device) != port.device) continue;
      add(header_.nlmsg_type, of_port ? port_message(port) : device_message(port));
    }
    return conclude(messages_.empty() ? EINVAL : 0);
  }

  NetlinkAnswer about_links() {
    const auto asked = read_start<ifinfomsg>(body_);
    const std::string_view attributes = beyond(body_, sizeof asked);
    const std::string_view name = find_attribute(attributes, IFLA_IFNAME);
    const bool filters = !find_attribute(attributes, IFLA_LINKINFO).empty();
    for (const PortFacts& port : ports_) {
      const bool named = asked.ifi_index == static_cast<int>(interface_index(port.device)) ||
                         port.interface == name.substr(0, name.find('\0'));
      if (dumps() ? !filters && asked.ifi_family != AF_BRIDGE : named) {
        add(RTM_NEWLINK, link_message(port));
      }
    }
    return dumps() || messages_.empty() ? NetlinkAnswer{messages_, false} : conclude(0);
  }

  NetlinkAnswer about_addresses() {
    const auto asked = read_start<ifaddrmsg>(body_);
    bool ours_alone = false;
    for (const PortFacts& port : ports_) {
      if (!dumps() || (asked.ifa_index != 0 && asked.ifa_index != interface_index(port.device))) {
        continue;
      }
      ours_alone = asked.ifa_index != 0;
      if (asked.ifa_family == AF_UNSPEC || asked.ifa_family == AF_INET) {
        add(RTM_NEWADDR, address_message(port));
      }
    }
    return ours_alone ? conclude(0) : NetlinkAnswer{messages_, false};
  }

 private:
  bool dumps() const { return (header_.nlmsg_flags & NLM_F_DUMP) == NLM_F_DUMP; }

  void add(std::uint16_t type, const NetlinkBody& body, std::uint16_t flags = 0) {
    if (dumps() && type != NLMSG_ERROR) flags |= NLM_F_MULTI;
    const auto size = static_cast<std::uint32_t>(NLMSG_HDRLEN + body.bytes().size());
    messages_ +=
        NetlinkBody().start(nlmsghdr{size, type, flags, header_.nlmsg_seq, asker_}).bytes();
    messages_ += body.bytes();
  }

  NetlinkAnswer conclude(int error) {
    if (dumps() && error == 0) {
      add(NLMSG_DONE, NetlinkBody().start(error));
    } else if (error != 0 || (header_.nlmsg_flags & NLM_F_ACK) != 0) {
      add(NLMSG_ERROR, NetlinkBody().start(nlmsgerr{-error, header_}), NLM_F_CAPPED);
    }
    return {messages_};
  }

  nlmsghdr header_;
  std::string_view body_;
  std::uint32_t asker_;
  std::span<const PortFacts> ports_;
  std::string messages_;
};

}  // namespace

NetlinkAnswer answer_netlink(int protocol, std::string_view request, std::uint32_t asker,
                             std::span<const PortFacts> ports) {
  NetlinkExchange exchange(request, asker, ports);
  if (protocol == NETLINK_RDMA) return exchange.about_rdma();
  switch (read_start<nlmsghdr>(request).nlmsg_type) {
    case RTM_GETLINK: return exchange.about_links();
    case RTM_GETADDR: return exchange.about_addresses();
    default: return {.complete = false};
  }
}

}  // namespace fabric::uabi
