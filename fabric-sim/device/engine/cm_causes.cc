// Why a connection was not made, and who is in the way of a bind.
#include "device/engine/causes.h"
#include "device/engine/cm_id.h"
#include "device/engine/engine.h"
#include "device/engine/refusal.h"
#include "shared/rules/names.h"

namespace fabric::engine {
namespace {

using trace::because;
using trace::words;

std::string place_of(const SocketAddress& address) {
  return words(text_of(address.ip), " port ", address.port);
}

std::string ports_in_words(const std::vector<std::uint16_t>& ports) {
  constexpr std::size_t kMost = 4;
  std::string text = ports.size() == 1 ? "port " : "ports ";
  for (std::size_t i = 0; i < std::min(ports.size(), kMost); ++i) {
    text += words(i == 0 ? "" : ", ", ports[i]);
  }
  return ports.size() > kMost ? words(text, " and ", ports.size() - kMost, " more") : text;
}

}  // namespace

void Connector::explain(std::uint32_t connection, CmEventType event, const trace::Clue& clue) {
  engine_.run().trace().write(
      {.kind = trace::Kind::kClue,
       .name = trace::about::kConnection,
       .status = rules::name_of(rules::Vocabulary::kCmEvent, wire::raw(event)),
       .conn = connection,
       .rule = clue.rule,
       .detail = clue.why,
       .cause = clue.code.text()});
}

void Connector::explain_message(const cm::Route& route, const link::Envelope& envelope,
                                const wire::CmMessage& message, const link::Verdict& verdict) {
  const auto if_unanswered = [&](const trace::Clue& clue) {
    explain(route.number, CmEventType::kUnreachable, clue);
  };
  if (verdict.lost) {
    if_unanswered(why_not_carried(engine_.run(), verdict, "connection messages", envelope.from.node,
                                  envelope.to.node));
  } else if (engine_.link().registry().is_dark(envelope.to.node)) {
    if_unanswered(because("peer-gone", "node ", envelope.to.node, " had crashed"));
  } else if (message.kind == wire::CmKind::kMra) {
    if_unanswered(because("not-accepted", trace::process_named(::getpid()), " on node ",
                          envelope.from.node, " had been told of the connection, and neither took ",
                          "it up nor rejected it"));
  }
}

void Connector::refuse_bind(const SocketAddress& address, link::PortSpace space, int error,
                            const CmId* other) const {
  const std::string wanted = words(place_of(address), " is taken on node ", engine_.run().node());
  if (other != nullptr) {
    refuse(error, "address-in-use", wanted, ": this process has an id that ",
           other->listening() ? "listens on " : "is bound to ", place_of(other->source()));
  }
  link::Registry& registry = engine_.link().registry();
  const std::uint8_t node = engine_.link().self().node;
  const pid_t pid =
      registry.holder({node, registry.port_owner(node, space, address.port)}).value_or(0);
  refuse(error, "address-in-use", wanted, ": ",
         pid != 0 ? trace::process_named(pid) : "another process",
         registry.is_listening(node, space, address.port) ? " listens on" : " has bound",
         " that port");
}

void CmId::explain_no_listener(CmEventType event) const {
  const SocketAddress destination = destination_.value_or(SocketAddress{});
  const std::uint8_t node =
      link::port_of(engine_.run().settings(), remote_gid_).value_or(link::Port{}).node;
  link::Registry& registry = engine_.link().registry();
  const std::vector<std::uint16_t> ports = registry.listening_ports(node, space());
  std::string there = ports.empty() ? "has no listener" : "listens on " + ports_in_words(ports);
  if (std::ranges::count(ports, destination.port) != 0) {
    there = "listens on that port at another address, or began too late";
  } else if (registry.port_owner(node, space(), destination.port) != 0) {
    there = "has bound that port, and has not called rdma_listen";
  }
  engine_.connector().explain(connection().route().number, event,
                              because("no-listener", "nothing listened on ", place_of(destination),
                                      ": node ", node, " ", there));
}

void CmId::explain_rejection(std::string_view deed) const {
  if (!connection_ || is_datagram()) return;
  const cm::State state = connection_->state();
  if (state == cm::State::kIdle || state >= cm::State::kEstablished) return;
  engine_.connector().explain(connection_->route().number, CmEventType::kRejected,
                              because("rejected", trace::process_named(::getpid()), " on node ",
                                      engine_.run().node(), " ", deed));
}

void CmId::require_stage(Stage wanted, std::string_view needs) const {
  constexpr std::array kStages{"is not bound",
                               "is bound",
                               "is listening",
                               "is still resolving its address",
                               "has resolved its address",
                               "has resolved its route",
                               "has begun a connection"};
  if (stage_ == wanted) return;
  refuse(EINVAL, "wrong-state", "the call needs an id that ", needs, ", and this one ",
         kStages.at(wire::raw(stage_)));
}

void CmId::refuse_step(std::string_view needs) const {
  constexpr std::array kStates{"has ended, or was rejected", "awaits the reply to its request",
                               "has a request to answer",    "has been accepted already",
                               "has had its reply",          "is established",
                               "is being disconnected",      "has been disconnected by its peer",
                               "has been disconnected"};
  refuse(EINVAL, "wrong-state", "the call needs ", needs, ", and this id",
         connection_ ? words("'s connection ", kStates.at(wire::raw(connection_->state())))
                     : " has no connection");
}

}  // namespace fabric::engine
