// What the engine adds to the transport's clues, and its own about packets that no QP takes.
#include "device/engine/causes.h"

#include <arpa/inet.h>

#include "device/engine/qp.h"
#include "device/transport/transitions.h"
#include "shared/rules/names.h"

namespace fabric::engine {

using trace::because;
using trace::Clue;
using trace::hex;
using trace::words;

std::string text_of(const wire::Gid& ip) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  const bool ipv4 = ip.is_ipv4();
  return ::inet_ntop(ipv4 ? AF_INET : AF_INET6, &ip.bytes[ipv4 ? 12 : 0], text.data(), text.size());
}

Clue why_not_carried(const board::Run& run, const link::Verdict& verdict, std::string_view what,
                     std::uint32_t from, std::uint32_t to) {
  const std::string traffic = words(what, " from node ", from, " to node ", to);
  if (verdict.rule == 0) {
    const bool near = link::has_a_port_down(run, from, from);
    return because("port-down", traffic, " were lost while a rule had the port of node ",
                   near ? from : to, " down");
  }
  if (verdict.lost) return {"packet-loss", traffic + " were lost to a rule", verdict.rule};
  return {"packet-delay",
          words(traffic, " were held up for ", trace::roughly(verdict.delay), " by a rule"),
          verdict.rule};
}

Clue why_unreachable(link::Registry& registry, link::ProcessId process, wire::QpNumber qp) {
  const std::string name = "QP " + hex(wire::raw(qp));
  if (registry.is_dark(process.node)) {
    return because("peer-gone", "node ", process.node, " had crashed");
  }
  if (!registry.has_existed(process)) {
    return because("qp-mismatch", "node ", process.node, " has never had a ", name,
                   ": the QP number is wrong, or the GID that led to that node");
  }
  return because("peer-gone", "the process that had ", name, " of node ", process.node,
                 " had ended, or could not be reached");
}

void Cq::explain_overrun() const {
  const Facts known = facts();
  engine_.run().trace().write(
      {.kind = trace::Kind::kClue,
       .name = trace::about::kQueue,
       .status = "IBV_EVENT_CQ_ERR",
       .object = known.handle,
       .detail = words("CQ ", hex(known.handle), " of node ", engine_.run().node(),
                       " has room for ", trace::counted(known.capacity, "completion"), ", and ",
                       trace::process_named(::getpid()),
                       known.polled == 0 ? " had never polled it"
                                         : words(" had stopped polling it after ", known.polled)),
       .cause = trace::Code("cq-overrun").text()});
}

// The sender may repeat it for ever, so each of its QPs gets a clue only when the reason changes.
void Engine::explain_discard(const link::Arrival& arrival) {
  const link::Envelope& envelope = arrival.envelope;
  const wire::Header& header = arrival.packet.header;
  if (envelope.has(link::Envelope::kLost) || envelope.has(link::Envelope::kMulticast)) return;
  const Clue clue = why_discarded(arrival);
  if (!is_new_discard({envelope.from.node, wire::raw(envelope.source())}, header.destination, clue))
    return;
  run_.trace().write(
      {.kind = trace::Kind::kClue,
       .name = header.service == wire::Service::kRc ? trace::about::kDiscard : trace::about::kDrop,
       .to = envelope.from.node,
       .object = wire::raw(header.destination),
       .detail = clue.why,
       .cause = clue.code.text(),
       .peer = wire::raw(envelope.source())});
}

bool Engine::is_new_discard(board::Endpoint sender, wire::QpNumber receiver, const Clue& clue) {
  const Discard discard{receiver, clue.code, clue.rule};
  return std::exchange(discards_[{sender.node, sender.qp}], discard) != discard;
}

Clue Engine::why_discarded(const link::Arrival& arrival) const {
  const wire::QpNumber number = arrival.packet.header.destination;
  if (const Qp* qp = find_qp(number)) return qp->why_not_taken(arrival);
  const std::string name = "QP " + hex(wire::raw(number));
  if (link::index_of(number) < qps_.size()) {
    return because("peer-closed", name, " of node ", run_.node(), " had been destroyed");
  }
  return because("qp-mismatch", "node ", run_.node(), " has no ", name,
                 ": the QP number is wrong, or the GID that led to that node");
}

Clue Qp::why_not_taken(const link::Arrival& arrival) const {
  const link::Envelope& envelope = arrival.envelope;
  const std::string name = transport_.name();
  const ibv_qp_state state = transport_.state();
  if (envelope.to.device != device_) {
    return because("gid-mismatch", name, " is on its device ", device_,
                   ", and the sender has the GID of device ", envelope.to.device + 0);
  }
  if (Clue why = checks_packets_ ? reason_to_discard(arrival) : Clue()) return why;
  if (arrival.packet.header.service != service()) {
    return because("qp-mismatch", name, " is of another type than the sender's QP");
  }
  if (peer_ != nullptr && envelope.from.node != route_.to.node) {
    return because("gid-mismatch", name, " was given the GID of node ", route_.to.node,
                   ", and the sender is on node ", envelope.from.node);
  }
  const std::uint32_t wanted = transport_.attributes.dest_qp_num;
  if (peer_ != nullptr && wire::raw(envelope.source()) != wanted) {
    return because("qp-mismatch", name, " was given dest_qp_num ", hex(wanted),
                   ", and the sender's QP number is ", hex(wire::raw(envelope.source())));
  }
  if (state != IBV_QPS_ERR) {
    return because("peer-not-ready", name, " was in ", transport::state_name(state),
                   ", and takes nothing before RTR");
  }
  return closed_ ? because("peer-closed", name, " had been disconnected, or moved to ERR")
                 : because("peer-failed", name, " had failed, and was in ERR");
}

void Qp::note_verdict(const link::Verdict& verdict, const transport::Outgoing& packet) {
  if (!transport_.reliable()) return;
  // With a retry to spare, only a delay of a whole timeout can be to blame for one.
  const Duration timeout =
      engine_.timers().scaled(wire::timeout_duration(transport_.attributes.timeout));
  const bool late = verdict.delay != Duration::zero() &&
                    (verdict.delay >= timeout || transport_.attributes.retry_cnt == 0);
  if (!verdict.lost && !late) return;
  note_own_loss(packet, why_not_carried(engine_.run(), verdict,
                                        packet.header.is(wire::kResponse) ? "answers" : "packets",
                                        route_.from.node, route_.to.node));
}

void Qp::note_own_loss(const transport::Outgoing& packet, const Clue& why) {
  if (packet.header.is(wire::kResponse)) return explain({trace::about::kDiscard, why});
  if (transport_.reliable()) return losses_.note(packet.header.psn, packet.round, why);
  if (engine_.is_new_discard(endpoint(), packet.header.destination, why))
    explain({trace::about::kDrop, why});
}

// No code if the other end knows better.
Clue Qp::why_unanswered() {
  if (Clue why = losses_.why(transport_.round())) return why;
  if (engine_.link().reach(*peer_)) return {};
  return why_unreachable(engine_.link().registry(), peer_->id(),
                         wire::QpNumber{transport_.attributes.dest_qp_num});
}

void Qp::explain(transport::Mishap mishap) {
  const board::Endpoint other =
      peer_ != nullptr ? board::Endpoint{route_.to.node, transport_.attributes.dest_qp_num}
                       : board::Endpoint{};
  if (mishap.about == trace::about::kDiscard &&
      !engine_.is_new_discard(other, number(), mishap.clue)) {
    return;
  }
  if (mishap.status == IBV_WC_RETRY_EXC_ERR) {
    if (Clue loss = why_unanswered()) {
      loss.why += "; " + mishap.clue.why;
      mishap.clue = std::move(loss);
    }
  }
  const bool failed = mishap.status != IBV_WC_SUCCESS;
  engine_.run().trace().write(
      {.kind = trace::Kind::kClue,
       .name = mishap.about,
       .status = failed ? rules::name_of(rules::Vocabulary::kWcStatus, mishap.status) : "",
       .op = mishap.op,
       .conn = engine_.run().board().connections().find(endpoint()).number,
       .to = other.node,
       .object = wire::raw(number()),
       .value = static_cast<std::int64_t>(mishap.value),
       .rule = mishap.clue.rule,
       .detail = mishap.clue.why,
       .cause = mishap.clue ? mishap.clue.code.text() : "",
       .id = mishap.id,
       .peer = other.qp});
}

}  // namespace fabric::engine
