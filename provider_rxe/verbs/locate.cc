// Turns IA parameters into candidate addresses, and asks rdma_cm which device has each.
#include "verbs/locate.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include <charconv>
#include <memory>
#include <string_view>
#include <vector>

namespace daplrxe::verbs {
namespace {

using Addresses = std::vector<Address>;

std::string_view take_word(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  const std::string_view word = text.substr(0, text.find_first_of(" \t"));
  text.remove_prefix(word.size());
  return word;
}

unsigned port_number(std::string_view word) {
  unsigned number = 0;
  if (std::from_chars(word.begin(), word.end(), number).ptr != word.end()) {
    throw NotFound{"\"" + std::string(word) + "\" is not a port number"};
  }
  return number;
}

// If `name` is empty, those of every interface but loopback, which no peer could reach.
Addresses interface_addresses(const std::string& name) {
  ifaddrs* first = nullptr;
  check("getifaddrs", getifaddrs(&first));
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  Addresses found;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const auto address = Address::from(entry->ifa_addr);
    const bool wanted =
        name.empty() ? (entry->ifa_flags & IFF_LOOPBACK) == 0 : name == entry->ifa_name;
    if (address && wanted) found.push_back(*address);
  }
  return found;
}

Addresses host_addresses(const std::string& name) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (getaddrinfo(name.c_str(), nullptr, &hints, &first) != 0) {
    throw NotFound{"\"" + name + "\" is no RDMA device, interface with an address, or host"};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  Addresses found;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    found.push_back(Address::from(entry->ai_addr).value_or(Address()));
  }
  return found;
}

bool is_device(const std::string& name) {
  int count = 0;
  const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list(ibv_get_device_list(&count),
                                                                  ibv_free_device_list);
  if (!list) fail("ibv_get_device_list", errno);
  return std::any_of(list.get(), list.get() + count,
                     [&](ibv_device* device) { return name == ibv_get_device_name(device); });
}

bool is_active(const Port& port) {
  ibv_port_attr attributes{};
  check("ibv_query_port", ibv_query_port(port.context, port.number, &attributes));
  return attributes.state == IBV_PORT_ACTIVE;
}

// A RoCE port has a GID for each address of its interface.
bool has_gid_for(const Port& port, const Address& address) {
  ibv_gid gid{};
  for (int index = 0; ibv_query_gid(port.context, port.number, index, &gid) == 0; ++index) {
    if (address.ends(gid.raw)) return true;
  }
  return false;
}

// Its context is null if no RDMA device has the address.
Port port_with(const CmChannel& channel, const Address& address) {
  CmId id(channel);
  try {
    id.bind(address);
  } catch (const Error& error) {
    if (error.code != ENODEV && error.code != EADDRNOTAVAIL) throw;
  }
  return id.port();
}

template <class Predicate>
Location first_match(const CmChannel& channel, const Addresses& addresses, Predicate suits,
                     const std::string& complaint) {
  // IPv4 comes first because the OFA provider, a likely peer, has nothing else. Then comes an
  // address of the port's own interface, before any other that merely leads to it.
  for (const int family : {AF_INET, AF_INET6}) {
    std::optional<Location> fallback;
    for (const Address& address : addresses) {
      if (address.family() != family) continue;
      const Port port = port_with(channel, address);
      if (port.context == nullptr || !suits(port)) continue;
      if (addresses.size() == 1 || has_gid_for(port, address)) return {port, address};
      if (!fallback) fallback = {port, address};
    }
    if (fallback) return *fallback;
  }
  throw NotFound{complaint};
}

}  // namespace

Location locate(const std::string& parameters) {
  const CmChannel channel;
  std::string_view rest = parameters;
  const std::string name(take_word(rest));
  const unsigned number = port_number(take_word(rest));

  if (name.empty()) {
    return first_match(channel, interface_addresses(""), is_active,
                       "no active RDMA port has an IP address");
  }
  if (is_device(name)) {
    const auto is_named = [&](const Port& port) {
      return name == ibv_get_device_name(port.context->device) &&
             (number == 0 || number == port.number);
    };
    return first_match(channel, interface_addresses(""), is_named,
                       "that port of " + name + " does not exist or has no IP address");
  }
  Addresses addresses = interface_addresses(name);
  if (addresses.empty()) addresses = host_addresses(name);
  return first_match(
      channel, addresses, [](const Port&) { return true; },
      "no RDMA device has the address of \"" + name + "\"");
}

}  // namespace daplrxe::verbs
