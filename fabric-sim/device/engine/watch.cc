#include "device/engine/watch.h"

#include "base/hints.h"

namespace fabric::engine {
namespace {

using rules::Op;

Op op_of(const wire::Header& header) {
  if (header.opcode == wire::Opcode::kAcknowledge) return Op::kAck;
  if (header.is(wire::kResponse)) return Op::kResponse;
  if (header.is(wire::kSend)) return Op::kSend;
  if (header.is(wire::kRead)) return Op::kRead;
  return header.is(wire::kAtomic) ? Op::kAtomic : Op::kWrite;
}

}  // namespace

FABRIC_RARE bool Watch::learn_unwatched(const link::Envelope& route) {
  const std::uint32_t generation = board_.generation();
  if (link::is_watched(run_, rules::Point::kPacket, route.from.node, route.to.node)) return false;
  unwatched_in_ = generation;
  following_ = false;
  return true;
}

FABRIC_HOT bool Watch::passes_unselected(const link::Envelope& route, wire::Header header) {
  // A datagram's route is its own, so nothing that we learn holds for the next.
  if (!following_ || header.service == wire::Service::kUd) return false;
  if (run_.listens(rules::Point::kTiming)) return false;
  const Op op = op_of(header);
  if (!unselected_.has(run_, rules::Point::kPacket, op, [&] { return site_on(route, op); }) ||
      link::has_a_port_down(run_, route.from.node, route.to.node)) {
    return false;
  }
  if (link::Frontier* stream = stream_of(header)) stream->pass(header.psn, span_of(header));
  return true;
}

FABRIC_RARE link::Verdict Watch::judge(const link::Envelope& route,
                                       const transport::Outgoing& packet) {
  if (!std::exchange(following_, true)) {
    for (link::Frontier* stream : {&requests_, &responses_, &acknowledgements_}) stream->restart();
  }
  const wire::Header& header = packet.header;
  const wire::Psn first = header.is(wire::kResponse) ? first_response_ : first_request_;
  rules::Site site = site_on(route, op_of(header));
  site.message = packet.message;
  site.packet = wire::Psn(header.psn.value() - first.value()).value() + 1;

  link::Frontier* stream = stream_of(header);
  site.uncounted = stream == nullptr;
  if (stream != nullptr) stream->place(header.psn, site);
  const link::Verdict verdict = link::judge(run_, site);
  if (stream != nullptr && !site.uncounted) {
    stream->settle(header.psn, span_of(header), verdict.lost,
                   qp_.reliable() && site.op != Op::kAck);
  }
  return verdict;
}

rules::Site Watch::site_on(const link::Envelope& route, Op op) const {
  rules::Site site = link::site_between(rules::Point::kPacket, route.from, route.to);
  site.conn = connection_.number;
  site.side = connection_.side;
  site.op = op;
  return site;
}

// Null for a NAK: whether there is one at all depends on what was in flight.
link::Frontier* Watch::stream_of(const wire::Header& header) {
  if (header.opcode != wire::Opcode::kAcknowledge) {
    return header.is(wire::kResponse) ? &responses_ : &requests_;
  }
  return header.syndrome == wire::Syndrome::kAck ? &acknowledgements_ : nullptr;
}

// A read's request stands for the PSNs of all its data.
std::uint32_t Watch::span_of(const wire::Header& header) const {
  return header.opcode == wire::Opcode::kReadRequest ? qp_.packets_for(header.length) : 1;
}

}  // namespace fabric::engine
