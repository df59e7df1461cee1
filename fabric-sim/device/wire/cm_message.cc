#include "device/wire/cm_message.h"

#include "device/wire/cursor.h"

namespace fabric::wire {
namespace {

constexpr std::uint32_t kCmClassSend = 0x01'07'02'03;  // MAD version, class, its version, method.
constexpr std::uint32_t kManagementQkey = 0x80010000;
constexpr std::size_t kMadHeaderSize = 24;

// A field that we always send with one value, and ignore on arrival.
template <typename Io>
void fixed_bits(Io& io, unsigned value, unsigned shift, unsigned width) {
  io.bits(value, shift, width);
}

template <typename Io, typename M>
void req_body(Io& io, M& m) {
  io.skip(4);
  io.template field<8>(m.service_id);
  io.template field<8>(m.guid);
  io.skip(8);
  io.template field<3>(m.qp);
  io.template field<1>(m.responder_resources);
  io.skip(3);
  io.template field<1>(m.initiator_depth);
  io.skip(3);
  fixed_bits(io, kCmResponseTimeout, 3, 5);
  io.bits(m.service, 1, 2);
  io.bits(m.flow_control, 0, 1);
  io.end_byte();
  io.template field<3>(m.psn);
  fixed_bits(io, kCmResponseTimeout, 3, 5);
  io.bits(m.retry_count, 0, 3);
  io.end_byte();
  io.template constant<2>(0xffff);  // P_Key
  io.bits(m.mtu, 4, 4);
  io.bits(m.rnr_retry_count, 0, 3);
  io.end_byte();
  fixed_bits(io, kCmRetries, 4, 4);
  io.bits(m.srq, 3, 1);
  io.end_byte();
  io.template constant<4>(0xffffffff);  // RoCE has no LIDs: both are the permissive one.
  io.bytes(m.local_gid.bytes.data(), 16);
  io.bytes(m.remote_gid.bytes.data(), 16);
  io.skip(5);
  io.template constant<1>(64);  // Hop limit
  io.skip(1);
  io.bits(m.ack_timeout, 3, 5);
  io.end_byte();
  io.skip(44);  // No alternate path
}

template <typename Io, typename M>
void rep_body(Io& io, M& m) {
  io.skip(4);
  io.template field<3>(m.qp);
  io.skip(5);
  io.template field<3>(m.psn);
  io.skip(1);
  io.template field<1>(m.responder_resources);
  io.template field<1>(m.initiator_depth);
  io.bits(m.flow_control, 0, 1);
  io.end_byte();
  io.bits(m.rnr_retry_count, 5, 3);
  io.bits(m.srq, 4, 1);
  io.end_byte();
  io.template field<8>(m.guid);
}

template <typename Io, typename M>
void message_body(Io& io, M& m) {
  // A SIDR_REP opens with the id of the request that it answers, and has none of its own.
  io.template field<4>(m.kind == CmKind::kSidrRep ? m.remote_id : m.local_id);
  if (m.kind > CmKind::kReq && m.kind < CmKind::kSidrReq) io.template field<4>(m.remote_id);
  switch (m.kind) {
    case CmKind::kReq: req_body(io, m); break;
    case CmKind::kRep: rep_body(io, m); break;
    case CmKind::kMra: io.template constant<2>(kCmServiceTimeout << 3); break;
    case CmKind::kRej:
      io.skip(2);
      io.template field<2>(m.reason);
      io.skip(72);
      break;
    case CmKind::kDreq:
      io.template field<3>(m.qp);
      io.skip(1);
      break;
    case CmKind::kSidrReq:
      io.template constant<4>(0xffff0000);  // P_Key
      io.template field<8>(m.service_id);
      break;
    case CmKind::kSidrRep:
      io.template field<1>(m.reason);
      io.skip(3);
      io.template field<3>(m.qp);
      io.skip(1);
      io.template field<8>(m.service_id);
      io.template field<4>(m.qkey);
      io.skip(72);
      break;
    case CmKind::kRtu:
    case CmKind::kDrep: break;
  }
  io.bytes(m.private_data.data(), private_data_size(m.kind));
}

// An IPv4 address stands in the last four of its sixteen bytes, after zeros.
void store_ip(Writer& writer, Gid ip) {
  if (ip.is_ipv4()) ip.bytes[10] = ip.bytes[11] = 0;
  writer.bytes(ip.bytes.data(), 16);
}

}  // namespace

std::size_t private_data_size(CmKind kind) {
  constexpr std::array<std::size_t, 9> kSizes = {92, 222, 148, 196, 224, 220, 224, 216, 136};
  return kSizes.at(raw(kind) - raw(CmKind::kReq));
}

Header management_header() {
  return {.service = Service::kUd,
          .opcode = Opcode::kSendOnly,
          .destination = kManagementQp,
          .qkey = kManagementQkey,
          .source = kManagementQp};
}

Mad encode(const CmMessage& message) {
  Mad mad{};
  Writer writer(mad.data());
  writer.field<4>(kCmClassSend);
  writer.skip(8);
  writer.field<4>(message.local_id);  // As the transaction id
  writer.field<2>(message.kind);
  writer.skip(6);
  message_body(writer, message);
  return mad;
}

std::optional<CmMessage> decode_cm(Bytes mad) {
  if (mad.size() < kMadSize || mad.size() > kMadSize + UINT8_MAX) return std::nullopt;
  CmMessage message;
  std::uint32_t method = 0;
  Reader header(mad.data());
  header.field<4>(method);
  header.skip(12);
  header.field<2>(message.kind);
  if (method != kCmClassSend || message.kind < CmKind::kReq || message.kind > CmKind::kSidrRep) {
    return std::nullopt;
  }
  Reader body(mad.data() + kMadHeaderSize);
  message_body(body, message);
  message.mpa_data.assign(mad.begin() + kMadSize, mad.end());
  return message;
}

void IpCmHeader::store(CmMessage& request) const {
  Writer writer(request.private_data.data());
  writer.skip(1);
  writer.field<1>(destination.is_ipv4() ? 0x40 : 0x60);
  writer.field<2>(source_port);
  store_ip(writer, source);
  store_ip(writer, destination);
}

IpCmHeader IpCmHeader::load(const CmMessage& request) {
  IpCmHeader header;
  unsigned version = 0;
  Reader reader(request.private_data.data());
  reader.skip(1);
  reader.field<1>(version);
  reader.field<2>(header.source_port);
  for (Gid* ip : {&header.source, &header.destination}) {
    reader.bytes(ip->bytes.data(), 16);
    if (version == 0x40) *ip = Gid::ipv4(ip->low_word());
  }
  return header;
}

}  // namespace fabric::wire
