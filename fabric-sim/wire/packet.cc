#include "wire/packet.h"

#include "wire/cursor.h"

namespace fabric::wire {
namespace {

constexpr std::size_t kBthSize = 12;
constexpr std::uint16_t kDefaultPartition = 0xffff;

template <typename Io, typename H>
void base_header(Io& io, H& header) {
  io.bits(header.service, 5, 3);
  io.bits(header.opcode, 0, 5);
  io.end_byte();
  io.bits(header.solicited, 7, 1);
  io.end_byte();
  io.template constant<2>(kDefaultPartition);
  io.skip(1);
  io.template field<3>(header.destination);
  io.bits(header.ack_request, 7, 1);
  io.end_byte();
  io.template field<3>(header.psn);
}

template <typename Io, typename H>
constexpr void extended_headers(Io& io, H& header) {
  if (header.service == Service::kUd) {
    io.template field<4>(header.qkey);
    io.skip(1);
    io.template field<3>(header.source);
  }
  if (header.is(kReth)) {
    io.template field<8>(header.address);
    io.template field<4>(header.rkey);
    io.template field<4>(header.length);
  }
  if (header.is(kAeth)) {
    io.template field<1>(header.syndrome);
    io.template field<3>(header.msn);
  }
  if (header.is(kAtomic | kResponse)) {
    io.template field<8>(header.operand);
  } else if (header.is(kAtomic)) {
    io.template field<8>(header.address);
    io.template field<4>(header.rkey);
    io.template field<8>(header.operand);
    io.template field<8>(header.compare);
  }
  if (header.is(kImmediate) || header.is(kInvalidate)) io.template field<4>(header.immediate);
}

struct Measurer {
  template <std::size_t Size, typename T>
  constexpr void field(const T& /*value*/) {
    size += Size;
  }
  constexpr void skip(std::size_t count) { size += count; }
  std::size_t size = kBthSize;
};

constexpr bool service_has_opcode(const Header& header) {
  switch (header.service) {
    case Service::kRc: return kTraits[raw(header.opcode)] != 0;
    case Service::kUc: return header.opcode < Opcode::kReadRequest;
    case Service::kUd: return header.is(kSend | kOnly) && !header.is(kInvalidate);
  }
  return false;
}

// The size of the headers, by a packet's first byte. Zero if the service lacks the opcode.
constexpr auto kHeaderSizes = [] {
  std::array<std::uint8_t, 256> table{};
  for (unsigned byte = 0; byte < table.size(); ++byte) {
    const Header header{.service = static_cast<Service>(byte >> 5),
                        .opcode = static_cast<Opcode>(byte & 31)};
    Measurer measurer;
    extended_headers(measurer, header);
    if (service_has_opcode(header)) table[byte] = static_cast<std::uint8_t>(measurer.size);
  }
  return table;
}();

}  // namespace

std::size_t encoded_size(const Header& header) {
  return kHeaderSizes[(raw(header.service) << 5 | raw(header.opcode)) & 0xff];
}

void encode(const Header& header, std::byte* out) {
  Writer writer(out);
  base_header(writer, header);
  extended_headers(writer, header);
}

std::optional<Packet> decode(Bytes bytes) {
  if (bytes.empty()) return std::nullopt;
  const std::size_t size = kHeaderSizes[std::to_integer<std::uint8_t>(bytes.front())];
  if (size == 0 || bytes.size() < size || bytes.size() - size > kMaxMtu) return std::nullopt;
  Packet packet{.payload = bytes.subspan(size)};
  Reader reader(bytes.data());
  base_header(reader, packet.header);
  // The bytes are shared with the sender, and may have changed since the first look.
  if (encoded_size(packet.header) != size) return std::nullopt;
  extended_headers(reader, packet.header);
  return packet;
}

}  // namespace fabric::wire
