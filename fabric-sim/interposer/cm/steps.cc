// The actions `reject` and `cm-event`, and the hooks on the events of a connection. It is from
// commands.cc that the rules are asked, since not every step passes a hook.
#include "interposer/cm/steps.h"

#include "interposer/addresses.h"
#include "interposer/check/graveyard.h"
#include "interposer/cm/calls.h"
#include "interposer/cm/forgery.h"
#include "interposer/loader/next.h"
#include "interposer/verbs/device_faults.h"
#include "interposer/verbs/gids.h"
#include "interposer/verbs/queue_pairs.h"
#include "interposer/waits.h"
#include "shared/rules/names.h"

namespace fabric::interposer {
namespace {

using rules::Point;

void record_cm_event(const rdma_cm_id* id, Outcome outcome, bool forged) {
  run().trace().write({.kind = trace::Kind::kEvent,
                       .name = rules::name_of(rules::Vocabulary::kCmEvent, outcome.type),
                       .conn = connection_of(id).number,
                       .object = handle_of(id),
                       .value = outcome.status,
                       .forged = forged});
}

rules::Site step_site(Point point, const rdma_cm_id* id, const sockaddr* peer) {
  rules::Site site = site_at(point, connection_of(id));
  const bool passive = site.side == rules::Side::kPassive;
  (passive ? site.to : site.from) = site.node;
  (passive ? site.from : site.to) = peer_at(peer);
  return site;
}

// librdmacm does this on reading the real event, and programs rely on the flush.
void follow_event(const rdma_cm_id* id, rdma_cm_event_type type) {
  const Lock lock;
  QpRecord* qp = qps.find(id->qp);
  if (qp != nullptr && type == RDMA_CM_EVENT_REJECTED) fail_qp(lock, *qp);
}

void note_event(const rdma_cm_id* raw, rdma_cm_event_type type) {
  const Lock lock;
  CmId* id = cm_ids.find(raw);
  if (id == nullptr) return;
  if (id->link.peer_node == 0 && id->qp_number != 0) {
    const board::Connection link = run().board().connections().find(endpoint_of(id->qp_number));
    if (link.number != 0) id->link = link;
  }
  if (type == RDMA_CM_EVENT_ESTABLISHED || type == RDMA_CM_EVENT_CONNECT_RESPONSE) {
    id->established = true;
    if (is_iwarp(raw->verbs)) note_iwarp_connection(lock, *raw->verbs, id->qp_number);
    offer_target(lock);
  } else if (type == RDMA_CM_EVENT_DISCONNECTED) {
    id->established = false;
  }
}

void observe_real(rdma_cm_event& event) {
  if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) track_id(event.id, false);
  observe_event(event.id, {event.event, event.status});

  const bool connected =
      event.event == RDMA_CM_EVENT_CONNECT_RESPONSE ||
      (event.event == RDMA_CM_EVENT_ESTABLISHED && event.id->qp_type != IBV_QPT_UD);
  if (!connected) return;
  if (const auto next = event_for("rdma_get_cm_event", event.id, &event.id->route.addr.dst_addr)) {
    conclude(event.id, *next);
  }
}

int get_event(rdma_event_channel* channel, rdma_cm_event** out) {
  const ReadingEvent reading;
  const Waiting waiting("rdma_get_cm_event", channel);
  for (;;) {
    if (const int result = FABRIC_NEXT(rdma_get_cm_event)(channel, out)) return result;
    if (current_run() == nullptr) return 0;
    // Cancellation must not come between the program and an event that it has to acknowledge.
    const Uncancellable uncancellable;
    if (!is_carrier(**out)) {
      observe_real(**out);
      return 0;
    }
    if (rdma_cm_event* forged = exchange_carrier(*out)) {
      record_cm_event(forged->id, {forged->event, forged->status}, true);
      follow_event(forged->id, forged->event);
      *out = forged;
      return 0;
    }
  }
}

}  // namespace

std::optional<Outcome> event_for(const CallInfo& step, const rdma_cm_id* id, const sockaddr* peer) {
  if (Unobserved::active() || !run().listens(Point::kCmEvent)) return {};
  rules::Site site = step_site(Point::kCmEvent, id, peer);
  site.call = step.id;
  const board::Firings firings = run().decide(site);
  if (firings.empty()) return {};
  const auto type = static_cast<rdma_cm_event_type>(firings.begin()->rule->code);
  return Outcome{type, usual_status(type)};
}

// Decided here rather than at the listener, whose kernel could give no reason but its own.
std::optional<Outcome> rejection_for(const rdma_cm_id* id) {
  if (!run().listens(Point::kConnectRequest)) return {};
  rules::Site site = step_site(Point::kConnectRequest, id, &id->route.addr.dst_addr);
  if (site.to != 0) site.node = site.to;
  const board::Firings firings = run().decide(site);
  if (firings.empty()) return {};
  const auto reason = static_cast<int>(firings.begin()->rule->code);
  const int by_consumer = usual_status(RDMA_CM_EVENT_REJECTED);
  const int status = reason != 0 ? reason : by_consumer;
  if (!is_iwarp(id->verbs)) return Outcome{RDMA_CM_EVENT_REJECTED, status};
  return Outcome{RDMA_CM_EVENT_REJECTED, status == by_consumer ? -ECONNRESET : -ECONNREFUSED};
}

int conclude(rdma_cm_id* raw, Outcome outcome) {
  bool queued = false;
  {
    const Lock lock;
    CmId* id = cm_ids.find(raw);
    queued = id != nullptr && !id->synchronous;
    if (queued) queue_cm_event(lock, *id, outcome.type, outcome.status);
  }
  if (queued) {
    send_queued_cm_events();
    return 0;
  }
  record_cm_event(raw, outcome, true);
  follow_event(raw, outcome.type);
  errno = outcome.type == RDMA_CM_EVENT_REJECTED ? ECONNREFUSED : std::abs(outcome.status);
  return -1;
}

// The passive side's connection is numbered when its QP reaches RTR, before or during the accept.
void note_connection(const rdma_cm_id* raw, std::uint32_t qp_number, bool opens) {
  if (raw->qp_type != IBV_QPT_RC || qp_number == 0) return;
  if (opens) run().board().connections().open(endpoint_of(qp_number));
  const Lock lock;
  if (CmId* id = cm_ids.find(raw)) {
    id->qp_number = qp_number;
    id->link = run().board().connections().find(endpoint_of(qp_number));
  }
  if (!opens && is_iwarp(raw->verbs)) note_iwarp_connection(lock, *raw->verbs, qp_number);
}

void observe_event(const rdma_cm_id* raw, Outcome outcome) {
  note_event(raw, outcome.type);
  record_cm_event(raw, outcome, false);
}

FABRIC_HOOK int rdma_establish(rdma_cm_id* id) {
  const auto establish = [&] { return FABRIC_NEXT(rdma_establish)(id); };
  return intercept_cm("rdma_establish", establish, connection_of(id));
}

FABRIC_HOOK int rdma_notify(rdma_cm_id* id, ibv_event_type event) {
  const auto notify = [&] { return FABRIC_NEXT(rdma_notify)(id, event); };
  return intercept_cm("rdma_notify", notify, connection_of(id));
}

FABRIC_HOOK int rdma_disconnect(rdma_cm_id* id) {
  if (check::uses_destroyed("rdma_disconnect", id)) return -1;
  const auto disconnect = [&] { return FABRIC_NEXT(rdma_disconnect)(id); };
  return intercept_cm("rdma_disconnect", disconnect, connection_of(id));
}

FABRIC_HOOK int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  if (!is_programs_call()) return FABRIC_NEXT(rdma_get_cm_event)(channel, event);
  const int result = intercept_cm("rdma_get_cm_event", [&] { return get_event(channel, event); });
  if (result == 0 && check::checking()) check::got_event(*event);
  if (result == 0 && (*event)->id->qp_type == IBV_QPT_UD) {
    const OnDevice on_device((*event)->id->verbs);
    use_shown_gid((*event)->param.ud.ah_attr);
  }
  return result;
}

FABRIC_HOOK int rdma_ack_cm_event(rdma_cm_event* event) {
  if (check::checking()) check::acknowledged(event);
  return acknowledge_forged(event) ? 0 : FABRIC_NEXT(rdma_ack_cm_event)(event);
}

}  // namespace fabric::interposer
