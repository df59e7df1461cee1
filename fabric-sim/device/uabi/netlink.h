// Answers what iproute2's `rdma` and `ip` ask the kernel about the node's devices and interfaces.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "device/uabi/port_facts.h"

namespace fabric::uabi {

struct NetlinkAnswer {
  std::string messages;  // for the asker to read first
  bool complete = true;  // otherwise the kernel is to get the request too, and answer the rest
};

// `protocol` is NETLINK_RDMA or NETLINK_ROUTE, and `asker` the socket's port ID.
NetlinkAnswer answer_netlink(int protocol, std::string_view request, std::uint32_t asker,
                             std::span<const PortFacts> ports);

}  // namespace fabric::uabi
