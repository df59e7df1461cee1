// The Connector's addresses and ports.
#include <dlfcn.h>
#include <ifaddrs.h>
#include <linux/capability.h>

#include <cstring>

#include "device/engine/cm_id.h"
#include "device/engine/connector.h"
#include "device/engine/engine.h"
#include "device/engine/refusal.h"

namespace fabric::engine {
namespace {

constexpr std::uint32_t kFirstEphemeralPort = 32768;
constexpr std::uint32_t kEphemeralPorts = 28232;

bool is_loopback(const wire::Gid& ip) {
  return is_localhost(ip) ||
         ip == wire::Gid::ipv4(0x7f000101);  // Where Debian puts the host's name
}

std::vector<wire::Gid> namespace_addresses(const board::Settings& settings) {
  std::vector<wire::Gid> addresses;
  ifaddrs* list = nullptr;
  // libc's own: the list that a node shows its programs leaves the machine's interfaces out.
  const auto get_all = reinterpret_cast<decltype(&::getifaddrs)>(::dlsym(RTLD_NEXT, "getifaddrs"));
  if (get_all(&list) != 0) return addresses;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    const auto address = entry->ifa_addr ? from_sockaddr(*entry->ifa_addr) : std::nullopt;
    if (address && !link::port_of(settings, address->ip)) addresses.push_back(address->ip);
  }
  ::freeifaddrs(list);
  return addresses;
}

link::Port first_port(std::uint32_t node, const wire::Gid& ip) {
  return link::Port::of(node, 0, ip.is_ipv4() ? link::kIpv4 : link::kIpv6);
}

bool may_bind_low_ports() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  ::syscall(SYS_capget, &header, sets.data());
  return (sets[0].effective & CAP_TO_MASK(CAP_NET_BIND_SERVICE)) != 0;
}

// What Linux says of a port that is taken.
int clash(bool with_wildcard) { return with_wildcard ? EADDRNOTAVAIL : EADDRINUSE; }

bool overlap(const CmId& a, const wire::Gid& ip, const CmId& b) {
  return a.covers(ip, b.source().ip) || b.covers(b.source().ip, ip);
}

}  // namespace

bool is_localhost(const wire::Gid& ip) {
  return ip == wire::Gid::from(in6addr_loopback.s6_addr) || ip == wire::Gid::ipv4(INADDR_LOOPBACK);
}

std::optional<SocketAddress> from_sockaddr(const sockaddr& address) {
  if (address.sa_family == AF_INET) {
    const auto& ipv4 = reinterpret_cast<const sockaddr_in&>(address);
    return SocketAddress{wire::Gid::ipv4(ntohl(ipv4.sin_addr.s_addr)), ntohs(ipv4.sin_port)};
  }
  if (address.sa_family != AF_INET6) return std::nullopt;
  const auto& ipv6 = reinterpret_cast<const sockaddr_in6&>(address);
  return SocketAddress{wire::Gid::from(ipv6.sin6_addr.s6_addr), ntohs(ipv6.sin6_port)};
}

sockaddr_in6 to_sockaddr(const SocketAddress& address) {
  sockaddr_in6 either{.sin6_family = AF_INET6, .sin6_port = htons(address.port)};
  if (address.ip.is_ipv4()) {
    const sockaddr_in ipv4{AF_INET, htons(address.port), {htonl(address.ip.low_word())}};
    std::memcpy(&either, &ipv4, sizeof ipv4);
  } else {
    std::ranges::copy(address.ip.bytes, either.sin6_addr.s6_addr);
  }
  return either;
}

bool Connector::has_alias(std::uint8_t node, const wire::Gid& ip) {
  return is_loopback(ip) || engine_.link().registry().has_alias(node, ip);
}

void Connector::publish_aliases() {
  if (std::exchange(aliases_published_, true)) return;
  engine_.link().registry().publish_aliases(namespace_addresses(engine_.run().settings()));
}

std::optional<link::Port> Connector::find_local(const wire::Gid& ip) {
  const std::uint8_t node = engine_.link().self().node;
  if (const auto port = link::port_of(engine_.run().settings(), ip)) {
    return port->node == node ? port : std::nullopt;
  }
  publish_aliases();
  return has_alias(node, ip) ? std::optional(first_port(node, ip)) : std::nullopt;
}

std::optional<link::Port> Connector::find_remote(const SocketAddress& address,
                                                 link::PortSpace space) {
  if (const auto port = link::port_of(engine_.run().settings(), address.ip)) return port;
  publish_aliases();
  std::optional<link::Port> found;
  const std::uint32_t nodes = engine_.run().settings().nodes;
  for (std::uint32_t i = 0; i < nodes; ++i) {  // Our own node first
    const auto node = static_cast<std::uint8_t>((engine_.link().self().node - 1 + i) % nodes + 1);
    if (!has_alias(node, address.ip)) continue;
    if (engine_.link().registry().port_owner(node, space, address.port) != 0) {
      return first_port(node, address.ip);
    }
    if (!found) found = first_port(node, address.ip);
  }
  return found;
}

std::uint16_t Connector::choose_port(link::PortSpace space) {
  for (std::uint32_t tries = 0; tries < kEphemeralPorts; ++tries) {
    const auto port =
        static_cast<std::uint16_t>(kFirstEphemeralPort + next_port_++ % kEphemeralPorts);
    if (!bindings_.contains({space, port}) && engine_.link().registry().claim_port(space, port)) {
      return port;
    }
  }
  refuse(EADDRNOTAVAIL, "over-limit", "the node has no rdma_cm port left");
}

std::uint16_t Connector::bind(CmId& id, const SocketAddress& address) {
  if (address.port != 0 && address.port < IPPORT_RESERVED && !may_bind_low_ports()) {
    refuse(EACCES, "bad-address", "an rdma_cm port below 1024 needs CAP_NET_BIND_SERVICE");
  }
  if (address.ip.is_any()) publish_aliases();
  const PortKey key{id.space(), address.port != 0 ? address.port : choose_port(id.space())};
  const auto [first, last] = bindings_.equal_range(key);
  for (auto entry = first; entry != last; ++entry) {
    const CmId* other = entry->second;
    const bool both_reuse = id.options().reuse_address && other->options().reuse_address;
    if (!overlap(id, address.ip, *other) || (both_reuse && !other->listening())) continue;
    refuse_bind(address, key.first, clash(address.ip.is_any() || other->source().ip.is_any()),
                other);
  }
  link::Registry& registry = engine_.link().registry();
  if (!registry.claim_port(key.first, key.second)) {
    refuse_bind(address, key.first,
                clash(address.ip.is_any() || registry.is_wildcard(key.first, key.second)), nullptr);
  }
  registry.set_wildcard(key.first, key.second, address.ip.is_any());
  bindings_.emplace(key, &id);
  return key.second;
}

void Connector::unbind(CmId& id) {
  const PortKey key{id.space(), id.source().port};
  const auto [first, last] = bindings_.equal_range(key);
  const auto own =
      std::find_if(first, last, [&](const auto& entry) { return entry.second == &id; });
  if (own == last) return;
  bindings_.erase(own);

  link::Registry& registry = engine_.link().registry();
  const auto [rest, end] = bindings_.equal_range(key);
  if (id.listening() &&
      std::none_of(rest, end, [](const auto& entry) { return entry.second->listening(); })) {
    registry.set_listening(key.first, key.second, false);
  }
  if (rest == end) registry.release_port(key.first, key.second);
}

link::HeadStart Connector::head_start_for(const wire::Gid& ip) {
  const board::Settings& settings = engine_.run().settings();
  const std::optional<link::Port> port = link::port_of(settings, ip);
  std::vector<pid_t> processes;
  for (std::uint8_t node = 1; node <= settings.nodes; ++node) {
    if (port ? port->node != node : !has_alias(node, ip)) continue;
    std::ranges::copy(engine_.link().registry().processes(node), std::back_inserter(processes));
  }
  if (settings.exact) std::ranges::fill(processes, 0);  // What /proc says of them would not repeat.
  return {activities_, processes};
}

bool Connector::has_rival(const CmId& id) const {
  const auto [first, last] = bindings_.equal_range({id.space(), id.source().port});
  return std::any_of(first, last, [&](const auto& entry) {
    return entry.second != &id && overlap(id, id.source().ip, *entry.second);
  });
}

CmId* Connector::find_listener(const wire::CmMessage& request) const {
  const auto port_space = static_cast<std::uint16_t>(request.service_id >> 16);
  const wire::Gid wanted = wire::IpCmHeader::load(request).destination;
  const auto [first, last] = bindings_.equal_range(
      {CmId::space_of(port_space), static_cast<std::uint16_t>(request.service_id)});
  const auto found = std::find_if(first, last, [&](const auto& entry) {
    const CmId& id = *entry.second;
    return id.listening() && id.port_space() == port_space && id.covers(id.source().ip, wanted);
  });
  return found == last ? nullptr : found->second;
}

}  // namespace fabric::engine
