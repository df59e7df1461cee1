// The Connector's messages. ports.cc has its addresses and ports.
#include "device/engine/connector.h"

#include "base/hints.h"
#include "device/engine/cm_id.h"
#include "device/engine/engine.h"

namespace fabric::engine {
namespace {

using wire::CmKind;
using wire::CmMessage;

bool is_request(const CmMessage& message) {
  return message.kind == CmKind::kReq || message.kind == CmKind::kSidrReq;
}

struct MessageName {
  rules::CmMessage selector;
  std::string_view text;
};

MessageName name_of(CmKind kind) {
  using enum rules::CmMessage;
  constexpr std::array<MessageName, 9> kNames = {{{kReq, "REQ"},
                                                  {kMra, "MRA"},
                                                  {kRej, "REJ"},
                                                  {kRep, "REP"},
                                                  {kRtu, "RTU"},
                                                  {kDreq, "DREQ"},
                                                  {kDrep, "DREP"},
                                                  {kReq, "SIDR_REQ"},
                                                  {kRep, "SIDR_REP"}}};
  return kNames.at(wire::raw(kind) - wire::raw(CmKind::kReq));
}

}  // namespace

Connector::Connector(Engine& engine)
    : engine_(engine),
      manager_(*this, engine.timers(),
               engine.link().self().slot << 24 | (engine.link().registry().life() & 15) << 20),
      // Apart for each node too, since a port is all that tells their loopback addresses apart.
      next_port_(engine.link().self().slot * 97U + engine.link().self().node * 2503U) {}

link::Envelope Connector::envelope_for(const cm::Route& route) const {
  const board::Settings& settings = engine_.run().settings();
  link::Envelope envelope{.from = link::port_of(settings, route.local).value_or(link::Port{}),
                          .to = link::port_of(settings, route.remote).value_or(link::Port{})};
  envelope.set_source(wire::kManagementQp);
  return envelope;
}

bool Connector::send(cm::Route& route, const CmMessage& message, std::uint32_t attempt) {
  link::Link& link = engine_.link();
  const link::Envelope envelope = envelope_for(route);
  if (is_request(message)) {
    route.process = link.registry().port_owner(
        envelope.to.node, CmId::space_of(static_cast<std::uint16_t>(message.service_id >> 16)),
        static_cast<std::uint16_t>(message.service_id));
  }
  link::Peer* peer = &link.peer({envelope.to.node, static_cast<link::Slot>(route.process)});
  if (!link.reach(*peer) && !link.registry().is_dark(envelope.to.node))
    peer = &link.peer(link.self());

  // A program that polled a moment ago is often blocked on its connection events by now.
  link::Link::rouse(*peer);
  const wire::Mad mad = wire::encode(message);
  wire::Pieces payload(mad);
  payload.add({const_cast<std::byte*>(message.mpa_data.data())}, message.mpa_data.size());
  return link.send(*peer, {envelope, wire::management_header(), payload, 0, nullptr, true},
                   judge(route, envelope, message, attempt));
}

link::Verdict Connector::judge(const cm::Route& route, const link::Envelope& envelope,
                               const CmMessage& message, std::uint32_t attempt) {
  rules::Site site = link::site_between(rules::Point::kCmMessage, envelope.from, envelope.to);
  site.conn = route.number;
  site.side = route.active ? rules::Side::kActive : rules::Side::kPassive;
  site.attempt = attempt;
  site.cm_message = name_of(message.kind).selector;
  const bool cut = link::is_cut(engine_.run(), site);  // no fault will say so
  engine_.run().trace().write_detail({.kind = trace::Kind::kMessage,
                                      .name = name_of(message.kind).text,
                                      .status = cut ? "lost" : "",
                                      .conn = site.conn,
                                      .from = site.from,
                                      .to = site.to,
                                      .attempt = attempt,
                                      .value = wire::raw(message.reason)});
  link::Verdict verdict = link::judge(engine_.run(), site);
  if (message.kind == CmKind::kRtu && engine_.profile().data_overtakes_rtu && verdict.is_clean()) {
    verdict.delay = std::chrono::milliseconds(1);
  }
  explain_message(route, envelope, message, verdict);
  return verdict;
}

void Connector::report_loss(const cm::Route& route, const CmMessage& unanswered) {
  link::Link& link = engine_.link();
  const link::Envelope envelope = envelope_for(route);
  const wire::Mad mad = wire::encode({.kind = CmKind::kMra, .remote_id = unanswered.local_id});
  link.send_loss(link.peer({envelope.to.node, static_cast<link::Slot>(route.process)}),
                 {envelope, wire::management_header(), wire::Pieces(mad)});
}

FABRIC_RARE void Connector::deliver(const link::Arrival& arrival) {
  const std::optional<CmMessage> message = wire::decode_cm(arrival.packet.payload);
  if (!message) return;
  const link::Envelope& envelope = arrival.envelope;
  const bool for_this_node = envelope.to.node == engine_.link().self().node;
  cm::Connection* connection = for_this_node ? manager_.find(message->remote_id) : nullptr;
  if (envelope.has(link::Envelope::kLost)) {
    // Connection messages have seconds to arrive, so one that is only late starts no timeout.
    if (connection != nullptr && !envelope.has(link::Envelope::kHeld)) connection->note_loss();
    return;
  }

  const board::Settings& settings = engine_.run().settings();
  cm::Route route{.local = link::gid_of(settings, envelope.to),
                  .remote = link::gid_of(settings, envelope.from),
                  .process = arrival.sender.slot};
  if (message->kind == CmKind::kReq) {
    const board::Endpoint caller{envelope.from.node, wire::raw(message->qp)};
    route.number = engine_.run().board().connections().find(caller).number;
  }
  if (for_this_node) return manager_.receive(route, *message);
  manager_.answer_stray(route, *message);
}

void Connector::on_death(link::ProcessId process, bool crashed) {
  for (cm::Connection* connection : manager_.connections()) {
    const cm::Route& route = connection->route();
    if (route.process != process.slot || envelope_for(route).to.node != process.node) continue;
    const std::optional<CmMessage> farewell = connection->farewell();
    if (crashed || !farewell) {
      connection->note_loss();
      continue;
    }
    explain(route.number,
            farewell->kind == CmKind::kRej ? CmEventType::kRejected : CmEventType::kDisconnected,
            trace::because("peer-gone", "the process at the other end, on node ", process.node,
                           ", had ended"));
    cm::Route back{route.remote, route.local, engine_.link().self().slot, route.number,
                   !route.active};
    send(back, *farewell, 1);
  }
}

cm::Admission Connector::admit(const cm::Route& route, const CmMessage& request) {
  const CmId* listener = find_listener(request);
  if (listener == nullptr) return cm::Admission::kNoListener;
  if (listener->has_backlog_room()) return cm::Admission::kListening;
  explain(route.number, CmEventType::kUnreachable,
          trace::because("backlog-full", trace::process_named(::getpid()), " on node ",
                         engine_.run().node(), " had left as many requests unread as its backlog, ",
                         listener->backlog()));
  return cm::Admission::kBacklogFull;
}

void Connector::adopt(std::unique_ptr<cm::Connection> connection, const CmMessage& request) {
  find_listener(request)->take_request(std::move(connection), request);
}

}  // namespace fabric::engine
