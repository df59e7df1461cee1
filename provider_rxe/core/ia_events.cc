// Routes what the device reports to the objects that it concerns.
#include "core/ep.h"
#include "core/evd.h"
#include "core/hints.h"
#include "core/ia.h"
#include "core/srq.h"
#include "verbs/log.h"

namespace daplrxe::core {

void Ia::raise(EventNumber number, const Object& subject, Reason reason) {
  counters_.count(IaCounter::kAsyncError);
  Evd* evd = async_evd();
  if (evd == nullptr) return;
  evd->post({.number = number,
             .subject = Weak<Object>::to(subject),
             .detail = static_cast<uint32_t>(reason)});
}

void Ia::on_completion(const ibv_wc& completion) {
  // The QP may be gone: not every driver removes its completions with it.
  Ep* ep = indexes_.eps.find(completion.qp_num);
  if (ep != nullptr && ep->connection().defers(completion)) return;
  const WorkId id{completion.wr_id};
  if (id.queue() != WorkId::Queue::kShared) {
    if (ep != nullptr) ep->transfers().on_completion(completion);
  } else if (Srq* srq = indexes_.srqs.find(id.srq_number())) {
    srq->on_completion(completion, ep);
  }
}

void Ia::take_device_events() {
  while (!failed_) {
    const std::optional<verbs::AsyncEvent> event = device_.next_event();
    if (!event) return;
    completions_.reap();
    on_device_event(*event);
  }
}

void Ia::on_device_event(const verbs::AsyncEvent& event) {
  log(Log::kWarning, "%s reports: %s", device_.name(), event.name());
  Ep* ep = indexes_.eps.find(event.qp_number);
  switch (event.type) {
    case IBV_EVENT_DEVICE_FATAL: return on_fatal_error(event.name());
    case IBV_EVENT_CQ_ERR:
      counters_.count(IaCounter::kAsyncCqError);
      return completions_.on_overrun(event.element);
    case IBV_EVENT_SRQ_ERR:
      return for_each<Srq>([&](Srq& srq) {
        if (srq.queue().get() == event.element) srq.on_error();
      });
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
      counters_.count(IaCounter::kAsyncQpError);
      if (ep != nullptr) ep->connection().on_qp_error();
      return;
    case IBV_EVENT_COMM_EST:
      if (ep != nullptr) ep->connection().on_peer_heard();
      return;
    case IBV_EVENT_QP_LAST_WQE_REACHED:
      if (ep != nullptr) ep->connection().on_last_shared_receive();
      return;
    // A port that goes down is not here: retransmission rides out a short outage, and a long one
    // breaks the connections that it touches.
    default: return;
  }
}

DAPLRXE_RARE void Ia::on_lost_completions(EventNumber number, Reason reason) {
  const uint64_t loss = next_serial();
  for_each<Ep>([&](Ep& ep) {
    if (!ep.transfers().has_lost_a_cq()) return;
    for (Evd* evd : {ep.receive_evd(), ep.request_evd()}) {
      if (evd == nullptr || !ep.connection().is_under_way()) continue;
      if (std::exchange(evd->last_loss, loss) != loss) raise(number, *evd, reason);
    }
    ep.connection().on_completions_lost();
  });
}

void Ia::on_fatal_error(const char* cause) {
  if (std::exchange(failed_, true)) return;
  log(Log::kError, "%s is lost (%s); the IA can only be closed", device_.name(), cause);
  raise(EventNumber::kAsyncCatastrophic, *this, Reason::kCatastrophic);
  completions_.abandon_all();
  for_each<Ep>([](Ep& ep) { ep.connection().on_completions_lost(); });
}

}  // namespace daplrxe::core
