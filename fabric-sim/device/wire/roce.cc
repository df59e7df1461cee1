#include "device/wire/roce.h"

#include "device/wire/cursor.h"

namespace fabric::wire {
namespace {

constexpr std::uint16_t kRocePort = 4791;
constexpr std::uint8_t kUdpProtocol = 17;
constexpr std::size_t kEthernetSize = 14;
constexpr std::size_t kIpv4Size = 20;
constexpr std::size_t kUdpSize = 8;
constexpr std::size_t kIcrcSize = 4;

std::size_t padding(std::size_t packet_size) { return -packet_size & 3; }

std::size_t udp_size(std::size_t packet_size) {
  return kUdpSize + packet_size + padding(packet_size) + kIcrcSize;
}

void write_ipv4(std::byte* out, const IpPath& path, std::size_t packet_size) {
  Writer writer(out);
  writer.field<1>(0x45);
  writer.field<1>(path.traffic_class);
  writer.field<2>(kIpv4Size + udp_size(packet_size));
  writer.field<4>(0x4000);  // Don't fragment
  writer.field<1>(path.hop_limit);
  writer.field<1>(kUdpProtocol);
  Writer checksum = writer;
  writer.skip(2);
  writer.field<4>(path.source.low_word());
  writer.field<4>(path.destination.low_word());

  std::uint32_t sum = 0;
  Reader reader(out);
  for (std::size_t i = 0; i < kIpv4Size / 2; ++i) {
    std::uint16_t word = 0;
    reader.field<2>(word);
    sum += word;
    sum = (sum & 0xffff) + (sum >> 16);
  }
  checksum.field<2>(~sum);
}

void write_ipv6(std::byte* out, const IpPath& path, std::size_t packet_size) {
  Writer writer(out);
  writer.field<4>(6U << 28 | unsigned{path.traffic_class} << 20);
  writer.field<2>(udp_size(packet_size));
  writer.field<1>(kUdpProtocol);
  writer.field<1>(path.hop_limit);
  writer.bytes(path.source.bytes.data(), 16);
  writer.bytes(path.destination.bytes.data(), 16);
}

constexpr std::array<std::uint32_t, 256> kCrcTable = [] {
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t i = 0; i < table.size(); ++i) {
    table[i] = i;
    for (int bit = 0; bit < 8; ++bit) table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xedb88320 : 0);
  }
  return table;
}();

// CRC-32 of the IP packet, after eight bytes of ones, with ones for whatever a router may change.
std::uint32_t invariant_crc(Bytes ip_packet, bool ipv4) {
  constexpr std::size_t kLead = 8;
  std::vector<std::byte> covered(kLead + ip_packet.size(), std::byte{0xff});
  std::ranges::copy(ip_packet, covered.begin() + kLead);
  const auto mask = [&](std::initializer_list<std::size_t> offsets) {
    for (const std::size_t offset : offsets) covered[kLead + offset] = std::byte{0xff};
  };
  if (ipv4) {
    mask({1, 8, 10, 11, 26, 27, 32});
  } else {
    covered[kLead] |= std::byte{0x0f};
    mask({1, 2, 3, 7, 46, 47, 52});
  }
  std::uint32_t crc = ~0U;
  for (const std::byte byte : covered) {
    crc = kCrcTable[(crc ^ std::to_integer<unsigned>(byte)) & 0xff] ^ crc >> 8;
  }
  return ~crc;
}

}  // namespace

Grh make_grh(const IpPath& path, std::size_t packet_size) {
  Grh grh{};
  if (path.destination.is_ipv4()) {
    write_ipv4(grh.data() + grh.size() - kIpv4Size, path, packet_size);
  } else {
    write_ipv6(grh.data(), path, packet_size);
  }
  return grh;
}

Grh make_infiniband_grh(const IpPath& path, std::size_t packet_size) {
  constexpr std::uint8_t kTransportHeader = 0x1b;
  Grh grh{};
  write_ipv6(grh.data(), path, packet_size);
  Writer writer(grh.data() + 4);
  writer.field<2>(udp_size(packet_size) - kUdpSize);
  writer.field<1>(kTransportHeader);
  return grh;
}

std::vector<std::byte> make_ethernet_frame(const IpPath& path, QpNumber flow, Bytes packet) {
  const bool ipv4 = path.destination.is_ipv4();
  const Grh grh = make_grh(path, packet.size());
  const Bytes ip = Bytes(grh).last(ipv4 ? kIpv4Size : grh.size());

  std::vector<std::byte> frame(kEthernetSize + ip.size() + udp_size(packet.size()));
  Writer writer(frame.data());
  for (const Gid& gid : {path.destination, path.source}) {
    writer.field<2>(0x0200);  // A locally administered MAC address, made from the IP address
    writer.field<4>(gid.low_word());
  }
  writer.field<2>(ipv4 ? 0x0800 : 0x86dd);
  writer.bytes(ip.data(), ip.size());
  writer.field<2>(0xc000 | ((raw(flow) ^ raw(flow) >> 10) & 0x3fff));
  writer.field<2>(kRocePort);
  writer.field<2>(udp_size(packet.size()));
  writer.skip(2);
  std::byte* bth = writer.position();
  writer.bytes(packet.data(), packet.size());
  bth[1] |= static_cast<std::byte>(padding(packet.size()) << 4);
  writer.skip(padding(packet.size()));

  const Bytes covered(frame.data() + kEthernetSize, writer.position());
  const std::uint32_t icrc = htole32(invariant_crc(covered, ipv4));
  writer.bytes(&icrc, kIcrcSize);
  return frame;
}

}  // namespace fabric::wire
