#include "device/wire/packet.h"

#include "device/wire/cursor.h"

namespace fabric::wire {
namespace {

constexpr std::size_t kBthSize = 12;

template <typename Io, typename H>
void base_header(Io& io, H& header) {
  io.word(at<29, 3>(header.service), at<24, 5>(header.opcode), at<23, 1>(header.solicited),
          at<0, 16>(header.pkey));
  io.word(at<0, 24>(header.destination));
  io.word(at<31, 1>(header.ack_request), at<0, 24>(header.psn));
}

template <typename Io, typename H>
constexpr void extended_headers(Io& io, H& header) {
  // A copy, since for all that the compiler knows, each byte written changes the header.
  const Header kind{.service = header.service, .opcode = header.opcode};
  if (kind.service == Service::kUd) {
    io.template field<4>(header.qkey);
    io.word(at<0, 24>(header.source));
  }
  if (kind.is(kReth)) {
    io.template field<8>(header.address);
    io.template field<4>(header.rkey);
    io.template field<4>(header.length);
  }
  if (kind.is(kAeth)) io.word(at<24, 8>(header.syndrome), at<0, 24>(header.msn));
  if (kind.is(kAtomic | kResponse)) {
    io.template field<8>(header.operand);
  } else if (kind.is(kAtomic)) {
    io.template field<8>(header.address);
    io.template field<4>(header.rkey);
    io.template field<8>(header.operand);
    io.template field<8>(header.compare);
  }
  if (kind.is(kImmediate) || kind.is(kInvalidate)) io.template field<4>(header.immediate);
}

struct Measurer {
  template <std::size_t Size, typename T>
  constexpr void field(const T& /*value*/) {
    size += Size;
  }
  template <typename... Parts>
  constexpr void word(Parts... /*parts*/) {
    size += 4;
  }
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

bool decode_rest(Reader& reader, Bytes bytes, Packet& packet) {
  const std::size_t size = encoded_size(packet.header);
  if (size == 0 || bytes.size() < size || bytes.size() - size > kMaxMtu) return false;
  extended_headers(reader, packet.header);
  packet.payload = bytes.subspan(size);
  return true;
}

}  // namespace

std::size_t encoded_size(const Header& header) {
  return kHeaderSizes[(raw(header.service) << 5 | raw(header.opcode)) & 0xff];
}

void encode(const Header& header, std::byte* out) {
  Writer writer(out);
  base_header(writer, header);
  extended_headers(writer, header);
}

bool decode(Bytes bytes, Packet& packet) {
  if (bytes.size() < kBthSize) return false;
  Reader reader(bytes.data());
  base_header(reader, packet.header);
  return decode_rest(reader, bytes, packet);
}

bool decode_as(Opcode opcode, Bytes bytes, Packet& packet) {
  if (bytes.size() < kBthSize) return false;
  Reader reader(bytes.data());
  base_header(reader, packet.header);
  packet.header.service = Service::kRc;
  packet.header.opcode = opcode;
  return decode_rest(reader, bytes, packet);
}

}  // namespace fabric::wire
