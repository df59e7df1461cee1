#include "device/engine/path.h"

#include "device/engine/refusal.h"

namespace fabric::engine {

Path resolve_path(const board::Settings& settings, std::uint32_t node, std::uint32_t device,
                  const ibv_ah_attr& address) {
  if (address.is_global == 0) {
    throw Refusal{EINVAL,
                  "RoCE has no LIDs, so an address needs a GID: most programs take -g 1 or -x 1"};
  }
  require(address.port_num == 1);
  if (address.grh.sgid_index >= link::kGidCount)
    throw Refusal{ENODATA, "the GID indices are 0, 1 and 2"};

  Path path;
  link::Envelope& envelope = path.envelope;
  envelope.from = envelope.to = link::Port::of(node, device, address.grh.sgid_index);
  envelope.traffic_class = address.grh.traffic_class;
  envelope.hop_limit = address.grh.hop_limit;

  const wire::Gid destination = wire::Gid::from(address.grh.dgid.raw);
  if (destination.is_ipv4() != (address.grh.sgid_index == link::kIpv4)) {
    throw Refusal{EINVAL, "one GID is IPv4 and the other IPv6: give both ends the same GID index"};
  }
  if (destination.is_multicast()) {
    path.group = destination;
  } else if (const auto port = link::port_of(settings, destination)) {
    envelope.to = *port;
  } else {
    throw Refusal{ETIMEDOUT, "no node of this run has the destination GID"};
  }
  return path;
}

}  // namespace fabric::engine
