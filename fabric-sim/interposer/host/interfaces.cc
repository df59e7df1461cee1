// A node lists only loopback and its own interfaces. The machine's are the same for all nodes, so a
// library that saw them would take its peers for itself, or reach them round the fabric.
#include <ifaddrs.h>
#include <netinet/in.h>

#include <span>
#include <string_view>

#include "interposer/addresses.h"
#include "interposer/host/node.h"
#include "interposer/loader/next.h"

namespace fabric::interposer {
namespace {

bool shows_interface(std::string_view name, const sockaddr* address) {
  return board::node_lists_interface(name) ||
         (address != nullptr && peer_at(address) == run().node());
}

}  // namespace

void hide_other_interfaces(ifconf& list) {
  if (list.ifc_req == nullptr || !is_own_host()) return;
  const std::span entries(list.ifc_req, list.ifc_len / sizeof(ifreq));
  const auto end = std::remove_if(entries.begin(), entries.end(), [](const ifreq& entry) {
    return !shows_interface(entry.ifr_name, &entry.ifr_addr);
  });
  list.ifc_len -= static_cast<int>((entries.end() - end) * sizeof(ifreq));
}

// The first entry is loopback's, and is also the block that libc has to free.
FABRIC_HOOK int getifaddrs(ifaddrs** list) noexcept {
  const int result = FABRIC_NEXT(getifaddrs)(list);
  if (result != 0 || *list == nullptr || !is_own_host()) return result;
  // An interface has an entry for each address, and one of them tells whose it is.
  const auto is_shown = [&](std::string_view name) {
    for (const ifaddrs* entry = *list; entry != nullptr; entry = entry->ifa_next) {
      if (name == entry->ifa_name && shows_interface(name, entry->ifa_addr)) return true;
    }
    return false;
  };
  for (ifaddrs* last = *list; last->ifa_next != nullptr;) {
    if (is_shown(last->ifa_next->ifa_name)) {
      last = last->ifa_next;
    } else {
      last->ifa_next = last->ifa_next->ifa_next;
    }
  }
  return 0;
}

}  // namespace fabric::interposer
