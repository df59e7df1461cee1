// Whatever is asked, the answer is a row of whole messages, and RDMA's is never left to the kernel.
#include <linux/netlink.h>

#include <cstdlib>

#include "device/uabi/netlink.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric;
  const std::array<uabi::PortFacts, 2> ports{
      {{.name = "rxe0", .kind = board::kAdapterKinds[0], .interface = "fabric0"},
       {.device = 1, .name = "rxe1", .kind = board::kAdapterKinds[1], .interface = "fabric1"}}};
  for (const int protocol : {NETLINK_RDMA, NETLINK_ROUTE}) {
    const uabi::NetlinkAnswer answer =
        uabi::answer_netlink(protocol, {reinterpret_cast<const char*>(data), size}, 1, ports);
    if (protocol == NETLINK_RDMA && !answer.complete) std::abort();
    for (std::string_view rest = answer.messages; !rest.empty();) {
      nlmsghdr header{};
      rest.copy(reinterpret_cast<char*>(&header), sizeof header);
      if (header.nlmsg_len < sizeof header || header.nlmsg_len > rest.size()) std::abort();
      rest.remove_prefix(header.nlmsg_len);
    }
  }
  return 0;
}
