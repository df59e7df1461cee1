#include "command/backends/rxe/network.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <net/if.h>
#include <rdma/rdma_netlink.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <thread>

#include "base/clock.h"
#include "base/error.h"
#include "command/backends/adapters.h"
#include "command/launch/files.h"
#include "command/launch/status.h"

namespace fabric::backends::rxe {
namespace {

// Slot s is 198.18.s.0/24, from the range that is reserved for network benchmarks.
constexpr int kSlots = 256;
constexpr std::uint32_t kMtu = 4200;  // room for a 4096-byte payload

// The switch is this and port n is this plus n. The kernel is slow to notice the carrier of a veth
// whose two ends have the same index, so they lie beyond any of the host's.
constexpr int kSwitchIndex = 1 << 30;

std::array<std::uint8_t, 6> mac_address(int slot, int node) {
  return {0x02, 0xfa, 0xb0, 0, static_cast<std::uint8_t>(slot), static_cast<std::uint8_t>(node)};
}

ifinfomsg link_up(int index) {
  return {.ifi_index = index, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
}

bool running(const Netlink& where, const std::string& name) {
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  return ::ioctl(where.fd(), SIOCGIFFLAGS, &request) == 0 && (request.ifr_flags & IFF_RUNNING) != 0;
}

// For work that the kernel does in the background.
template <typename Condition>
bool comes_true(Duration timeout, Condition condition) {
  for (const Instant deadline = Clock::now() + timeout; !condition();) {
    if (Clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

}  // namespace

Network::~Network() {
  switch_.reset();
  // A device stays for as long as some program outside the run has it open.
  if (!interfaces_.empty()) comes_true(std::chrono::seconds(10), [&] { return !traces_remain(); });
}

std::string Network::address(int node) const { return fmt::format("198.18.{}.{}", slot_, node); }
std::string Network::device(int node) const { return fmt::format("rxe_fs{}_{}", slot_, node); }
std::string Network::interface(int node) const { return fmt::format("fs{}n{}", slot_, node); }

// Of an earlier run in this slot, or of ours.
bool Network::traces_remain() const {
  const auto in_slot = [&](const std::string& name) {
    return name.starts_with(fmt::format("rxe_fs{}_", slot_));
  };
  return ::if_nametoindex(interface(1).c_str()) != 0 || std::ranges::any_of(adapters(), in_slot);
}

void Network::build(int nodes) {
  make_switch();
  claim_slot();
  for (int node = 2; node <= nodes; ++node) plug(node);
  for (int node = 1; node <= nodes; ++node) configure(node);

  // Last, since a new device reads its interface's addresses at once, and later ones in its own
  // time.
  const Netlink rdma(NETLINK_RDMA);
  for (int node = 1; node <= nodes; ++node) {
    await_carrier(node);
    rdma.request("cannot add the Soft-RoCE device " + device(node),
                 RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_NEWLINK), 0,
                 Payload()
                     .text(RDMA_NLDEV_ATTR_DEV_NAME, device(node))
                     .text(RDMA_NLDEV_ATTR_LINK_TYPE, "rxe")
                     .text(RDMA_NLDEV_ATTR_NDEV_NAME, interface(node)));
  }
}

void Network::make_switch() {
  host_namespace_ = launch::open_file("/proc/thread-self/ns/net", O_RDONLY);
  checked(::unshare(CLONE_NEWNET), "cannot make a network namespace");
  switch_.emplace(NETLINK_ROUTE);
  checked(::setns(host_namespace_.get(), CLONE_NEWNET), "cannot return to our network namespace");

  // Without snooping, so that multicast needs no querier.
  const Payload options = Payload().put(IFLA_BR_MCAST_SNOOPING, std::uint8_t{0});
  switch_->request(
      "cannot make a bridge", RTM_NEWLINK, kCreate,
      Payload()
          .raw(link_up(kSwitchIndex))
          .text(IFLA_IFNAME, "switch")
          .nest(IFLA_LINKINFO,
                Payload().text(IFLA_INFO_KIND, "bridge").nest(IFLA_INFO_DATA, options)));
}

// The name of node 1's interface is the claim: the kernel gives it to one run only.
void Network::claim_slot() {
  const std::vector<Address> taken = host_addresses();
  for (slot_ = 0; slot_ < kSlots; ++slot_) {
    const auto in_slot = [&](const Address& other) {
      return other.ipv4.starts_with(fmt::format("198.18.{}.", slot_));
    };
    if (traces_remain() || std::ranges::any_of(taken, in_slot)) continue;
    try {
      return plug(1);
    } catch (const std::system_error& error) {
      if (error.code().value() != EEXIST) throw;
    }
  }
  throw launch::Refusal(fmt::format("the rxe back end has room for {} runs at once", kSlots));
}

void Network::plug(int node) {
  const Payload host_end = Payload()
                               .raw(ifinfomsg{})
                               .text(IFLA_IFNAME, interface(node))
                               .put(IFLA_ADDRESS, mac_address(slot_, node))
                               .put(IFLA_MTU, kMtu)
                               .put(IFLA_NET_NS_FD, host_namespace_.get());
  const Payload kind = Payload()
                           .text(IFLA_INFO_KIND, "veth")
                           .nest(IFLA_INFO_DATA, Payload().nest(VETH_INFO_PEER, host_end));
  switch_->request("cannot make the interface " + interface(node), RTM_NEWLINK, kCreate,
                   Payload()
                       .raw(link_up(kSwitchIndex + node))
                       .text(IFLA_IFNAME, fmt::format("port{}", node))
                       .put(IFLA_MTU, kMtu)
                       .put(IFLA_MASTER, kSwitchIndex)
                       .nest(IFLA_LINKINFO, kind));
  interfaces_.push_back(static_cast<int>(::if_nametoindex(interface(node).c_str())));
}

void Network::configure(int node) const {
  const std::string name = interface(node);
  const int index = interfaces_.at(node - 1);
  const auto ipv4 = [&](int of) { return ::inet_addr(address(of).c_str()); };

  // Every packet that arrives has one of the host's own addresses as its source. The kernel uses
  // the larger of an interface's rp_filter and the host's, so 2 (loose) wins where 0 would not.
  for (const auto& [setting, value] :
       {std::pair{"accept_local", "1"}, {"arp_ignore", "1"}, {"rp_filter", "2"}}) {
    launch::write_file(fmt::format("/proc/sys/net/ipv4/conf/{}/{}", name, setting), value);
  }
  host_.request("cannot bring up " + name, RTM_NEWLINK, 0, Payload().raw(link_up(index)));

  const auto place = static_cast<std::uint32_t>(index);
  host_.request("cannot give an address to " + name, RTM_NEWADDR, kCreate,
                Payload()
                    .raw(ifaddrmsg{.ifa_family = AF_INET, .ifa_prefixlen = 24, .ifa_index = place})
                    .put(IFA_LOCAL, ipv4(node)));
  if (launch::try_read_file("/proc/sys/net/ipv6/conf/" + name + "/disable_ipv6") == "0\n") {
    in6_addr ipv6{};
    ::inet_pton(AF_INET6, fmt::format("fd00:fab::{:x}:{:x}", slot_, node).c_str(), &ipv6);
    host_.request(
        "cannot give an IPv6 address to " + name, RTM_NEWADDR, kCreate,
        Payload().raw(ifaddrmsg{AF_INET6, 128, IFA_F_NODAD, 0, place}).put(IFA_LOCAL, ipv6));
  }

  for (int peer = 1; peer <= std::ssize(interfaces_); ++peer) {
    if (peer == node) continue;
    host_.request(
        "cannot add a neighbour to " + name, RTM_NEWNEIGH, kCreate,
        Payload()
            .raw(ndmsg{.ndm_family = AF_INET, .ndm_ifindex = index, .ndm_state = NUD_PERMANENT})
            .put(NDA_DST, ipv4(peer))
            .put(NDA_LLADDR, mac_address(slot_, peer)));
  }
}

void Network::await_carrier(int node) const {
  const auto up = [&] {
    return running(host_, interface(node)) && running(*switch_, fmt::format("port{}", node));
  };
  if (!comes_true(std::chrono::seconds(30), up)) {
    throw launch::Refusal("the interface " + interface(node) + " did not come up");
  }
}

}  // namespace fabric::backends::rxe
