// The network interface that each device seems to have, for programs that look up its address.
#include <ifaddrs.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include <cerrno>
#include <cstring>
#include <map>
#include <mutex>
#include <new>
#include <vector>

#include "device/libc/hook.h"
#include "device/uabi/port_facts.h"
#include "device/uabi/sysfs.h"
#include "shared/board/run.h"

namespace {

constexpr unsigned kInterfaceFlags = IFF_UP | IFF_RUNNING | IFF_BROADCAST | IFF_MULTICAST;
constexpr unsigned kFirstIndex = fabric::uabi::interface_index(0);

struct Interface {
  std::array<char, IF_NAMESIZE> name;
  unsigned index;
  sockaddr_in address;
  sockaddr_in netmask;
  sockaddr_in broadcast;
};

sockaddr_in ipv4_address(std::uint32_t host_order) { return {AF_INET, 0, {htonl(host_order)}}; }

std::span<Interface> interfaces() {
  static const std::span<Interface> all = []() -> std::span<Interface> {
    static std::array<Interface, 16> storage;
    const fabric::board::Run* run = fabric::board::Run::current();
    if (run == nullptr) return {};
    const std::span list =
        std::span(storage).first(std::min<std::size_t>(run->settings().devices, storage.size()));
    for (unsigned i = 0; Interface & interface : list) {
      const std::uint32_t address = run->settings().address(run->node(), i);
      (std::string(fabric::uabi::kInterfacePrefix) + std::to_string(i))
          .copy(interface.name.data(), IF_NAMESIZE - 1);
      interface.index = kFirstIndex + i++;
      interface.address = ipv4_address(address);
      interface.netmask = ipv4_address(0xffffff00);
      interface.broadcast = ipv4_address(address | 0xff);
    }
    return list;
  }();
  return all;
}

const Interface* interface_named(const char* name) {
  const std::string_view prefix = fabric::uabi::kInterfacePrefix;
  if (std::strncmp(name, prefix.data(), prefix.size()) != 0) return nullptr;
  for (const Interface& interface : interfaces()) {
    if (std::strncmp(name, interface.name.data(), IF_NAMESIZE) == 0) return &interface;
  }
  return nullptr;
}

const Interface* interface_numbered(unsigned index) {
  if (index < kFirstIndex || index - kFirstIndex >= interfaces().size()) return nullptr;
  return &interfaces()[index - kFirstIndex];
}

// The entries that we have added to the lists of getifaddrs. Each list has copies of its own, since
// its caller may change and relink them.
class Additions {
 public:
  static Additions& instance() {
    static auto* const additions = new Additions();
    return *additions;
  }

  // Gives the first. Throws std::bad_alloc.
  ifaddrs* make(const ifaddrs* list) {
    std::vector<Listed> made(interfaces().size());
    for (std::size_t i = 0; i < made.size(); ++i) {
      Interface& own = made[i].interface = interfaces()[i];
      made[i].entry = {.ifa_next = i + 1 < made.size() ? &made[i + 1].entry : nullptr,
                       .ifa_name = own.name.data(),
                       .ifa_flags = kInterfaceFlags,
                       .ifa_addr = reinterpret_cast<sockaddr*>(&own.address),
                       .ifa_netmask = reinterpret_cast<sockaddr*>(&own.netmask),
                       .ifa_ifu = {reinterpret_cast<sockaddr*>(&own.broadcast)}};
    }
    const std::lock_guard lock(mutex_);
    return &(by_list_[list] = std::move(made)).front().entry;
  }

  void free(const ifaddrs* list) {
    const std::lock_guard lock(mutex_);
    by_list_.erase(list);
  }

 private:
  struct Listed {
    ifaddrs entry;
    Interface interface;
  };

  std::mutex mutex_;
  std::map<const ifaddrs*, std::vector<Listed>> by_list_;
};

// False if the question is not about one of ours.
bool answer(unsigned long question, ifreq& request) {
  const Interface* interface = question == SIOCGIFNAME ? interface_numbered(request.ifr_ifindex)
                                                       : interface_named(request.ifr_name);
  if (interface == nullptr) return false;
  const auto give = [&](const sockaddr_in& address) {
    std::memcpy(&request.ifr_addr, &address, sizeof address);
  };
  switch (question) {
    case SIOCGIFNAME: std::ranges::copy(interface->name, request.ifr_name); break;
    case SIOCGIFADDR: give(interface->address); break;
    case SIOCGIFNETMASK: give(interface->netmask); break;
    case SIOCGIFBRDADDR: give(interface->broadcast); break;
    case SIOCGIFFLAGS: request.ifr_flags = kInterfaceFlags; break;
    case SIOCGIFMTU:
      request.ifr_mtu =
          static_cast<int>(fabric::board::Run::current()->settings().adapter.interface_mtu());
      break;
    case SIOCGIFINDEX: request.ifr_ifindex = static_cast<int>(interface->index); break;
    case SIOCGIFHWADDR:
      request.ifr_hwaddr = {ARPHRD_ETHER};
      std::ranges::copy(fabric::uabi::ethernet_address(ntohl(interface->address.sin_addr.s_addr)),
                        request.ifr_hwaddr.sa_data);
      break;
    default: return false;
  }
  return true;
}

void extend_list(ifconf& list, std::size_t room) {
  for (const Interface& interface : interfaces()) {
    if (list.ifc_req != nullptr) {
      if (list.ifc_len + sizeof(ifreq) > room) return;
      ifreq& entry = list.ifc_req[list.ifc_len / sizeof(ifreq)];
      std::ranges::copy(interface.name, entry.ifr_name);
      answer(SIOCGIFADDR, entry);
    }
    list.ifc_len += static_cast<int>(sizeof(ifreq));
  }
}

}  // namespace

// Ours go at the end, so that the list still starts with the one block that libc has to free.
FABRIC_HOOK int getifaddrs(ifaddrs** list) noexcept {
  const int result = FABRIC_NEXT(getifaddrs)(list);
  if (result != 0 || *list == nullptr || interfaces().empty()) return result;
  ifaddrs* last = *list;
  while (last->ifa_next != nullptr) last = last->ifa_next;
  try {
    last->ifa_next = Additions::instance().make(*list);
    return 0;
  } catch (const std::bad_alloc&) {
    FABRIC_NEXT(freeifaddrs)(*list);
    errno = ENOMEM;
    return -1;
  }
}

FABRIC_HOOK void freeifaddrs(ifaddrs* list) noexcept {
  Additions::instance().free(list);
  FABRIC_NEXT(freeifaddrs)(list);
}

FABRIC_HOOK unsigned if_nametoindex(const char* name) noexcept {
  const Interface* interface = interface_named(name);
  return interface != nullptr ? interface->index : FABRIC_NEXT(if_nametoindex)(name);
}

FABRIC_HOOK char* if_indextoname(unsigned index, char name[IF_NAMESIZE]) noexcept {
  const Interface* interface = interface_numbered(index);
  if (interface == nullptr) return FABRIC_NEXT(if_indextoname)(index, name);
  std::ranges::copy(interface->name, name);
  return name;
}

FABRIC_HOOK int ioctl(int fd, unsigned long request, ...) noexcept {
  void* argument = FABRIC_ARGUMENT_AFTER(request, void*);
  if (request < SIOCGIFNAME || request > SIOCGIFINDEX || argument == nullptr) {
    return FABRIC_NEXT(ioctl)(fd, request, argument);
  }
  if (request != SIOCGIFCONF) {
    return answer(request, *static_cast<ifreq*>(argument))
               ? 0
               : FABRIC_NEXT(ioctl)(fd, request, argument);
  }
  auto& list = *static_cast<ifconf*>(argument);
  const std::size_t room = list.ifc_len;
  const int result = FABRIC_NEXT(ioctl)(fd, request, argument);
  if (result == 0) extend_list(list, room);
  return result;
}
