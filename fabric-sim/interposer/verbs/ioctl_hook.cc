// When libibverbs makes a queue on a kernel device, it names the descriptor that the queue's events
// are to go to, taking it from the very fields in which we show the program a relay. The kernel
// must be given the real one.
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <span>

#include "interposer/host/node.h"
#include "interposer/loader/next.h"
#include "interposer/verbs/objects.h"

namespace fabric::interposer {
namespace {

struct DescriptorAttribute {
  unsigned object, method, attribute;
  bool operator==(const DescriptorAttribute&) const = default;
};

constexpr DescriptorAttribute kChannelAttribute{UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE,
                                                UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL};
constexpr DescriptorAttribute kAsyncAttributes[]{
    {UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE, UVERBS_ATTR_CREATE_CQ_EVENT_FD},
    {UVERBS_OBJECT_QP, UVERBS_METHOD_QP_CREATE, UVERBS_ATTR_CREATE_QP_EVENT_FD},
    {UVERBS_OBJECT_SRQ, UVERBS_METHOD_SRQ_CREATE, UVERBS_ATTR_CREATE_SRQ_EVENT_FD},
    {UVERBS_OBJECT_WQ, UVERBS_METHOD_WQ_CREATE, UVERBS_ATTR_CREATE_WQ_EVENT_FD}};

std::int64_t real_descriptor(std::int64_t shown, bool of_channel) {
  std::int64_t real = shown;
  const auto match = [&](const auto& holder) {
    if (holder.relay.fd() == shown) real = holder.relay.real();
  };
  const Lock lock;
  of_channel ? channels.for_each_even_inherited(match) : contexts.for_each_even_inherited(match);
  return real;
}

void name_real_descriptors(ib_uverbs_ioctl_hdr& command) {
  for (ib_uverbs_attr& attribute : std::span(&command.attrs[0], command.num_attrs)) {
    const DescriptorAttribute which{command.object_id, command.method_id, attribute.attr_id};
    // Only a vendor's own library, going round our hook, can have passed on a channel's relay.
    const bool of_channel = which == kChannelAttribute;
    if ((of_channel && !CreatingCq::active()) || std::ranges::count(kAsyncAttributes, which) != 0) {
      attribute.data_s64 = real_descriptor(attribute.data_s64, of_channel);
    }
  }
}

}  // namespace

FABRIC_HOOK int ioctl(int fd, unsigned long request, ...) noexcept {
  void* argument = FABRIC_ARGUMENT_AFTER(request, void*);
  if (request == RDMA_VERBS_IOCTL && argument != nullptr && current_run() != nullptr &&
      on_kernel()) {
    name_real_descriptors(*static_cast<ib_uverbs_ioctl_hdr*>(argument));
  }
  const int result = FABRIC_NEXT(ioctl)(fd, request, argument);
  if (request == SIOCGIFCONF && result == 0) hide_other_interfaces(*static_cast<ifconf*>(argument));
  return result;
}

}  // namespace fabric::interposer
