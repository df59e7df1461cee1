// Hides RDMA's netlink, with which libibverbs would find the host's devices and never look in
// sysfs.
#include <linux/netlink.h>
#include <sys/socket.h>

#include <cerrno>

#include "device/libc/hook.h"
#include "shared/board/run.h"

FABRIC_HOOK int socket(int family, int type, int protocol) noexcept {
  if (family == AF_NETLINK && protocol == NETLINK_RDMA &&
      fabric::board::Run::current() != nullptr) {
    errno = EPROTONOSUPPORT;
    return -1;
  }
  return FABRIC_NEXT(socket)(family, type, protocol);
}
