#include "device/transport/queue_pair.h"

#include <cassert>

#include "device/transport/transitions.h"

namespace fabric::transport {

void QueuePair::modify(const ibv_qp_attr& wanted, unsigned mask) {
  const ibv_qp_state from = state();
  const ibv_qp_state to = mask & IBV_QP_STATE ? wanted.qp_state : from;
  if (to == IBV_QPS_ERR) return enter_error();
  if (to == IBV_QPS_RESET) {
    flush_timer_.stop();
    receives_due_ = last_wqe_due_ = false;
    requester_.reset();
    responder_.reset();
    attributes = {.path_mtu = IBV_MTU_4096};
    return;
  }

  if (from == IBV_QPS_SQE) flush();  // Or what was posted meanwhile would be sent.
  if (from == IBV_QPS_RTS) attributes.en_sqd_async_notify = 0;
  copy_attributes(wanted, mask, attributes);
  attributes.qp_state = to;
  if (mask & IBV_QP_RQ_PSN) responder_.start(wire::Psn(wanted.rq_psn));
  if (mask & IBV_QP_SQ_PSN) requester_.start(wire::Psn(wanted.sq_psn));
  announce_ = to == IBV_QPS_RTR;

  attributes.sq_draining = to == IBV_QPS_SQD && !requester_.idle();
  if (from == IBV_QPS_RTS && to == IBV_QPS_SQD && requester_.idle() &&
      attributes.en_sqd_async_notify != 0) {
    setup.host.raise(IBV_EVENT_SQ_DRAINED);
  }
  if (to == IBV_QPS_RTS) requester_.run();
}

ibv_qp_attr QueuePair::query() const {
  ibv_qp_attr current = attributes;
  current.cur_qp_state = state();
  current.sq_psn = requester_.next_psn().value();
  current.rq_psn = responder_.expected_psn().value();
  return current;
}

void QueuePair::enter_error() {
  const bool first = std::exchange(attributes.qp_state, IBV_QPS_ERR) != IBV_QPS_ERR;
  attributes.sq_draining = 0;
  // Before the flush: from here on, whoever posts a receive must see that it needs one.
  if (first) setup.host.on_error();
  requester_.halt();
  responder_.halt();
  receives_due_ = true;
  last_wqe_due_ |= first && setup.shared_receives && setup.quirks.reports_last_wqe;
  flush_soon();
}

void QueuePair::enter_send_error() {
  attributes.qp_state = IBV_QPS_SQE;
  requester_.halt();
  flush_soon();
}

void QueuePair::flush_soon() {
  if (!flush_timer_.running()) flush_timer_.start(kFlushDelay);
}

// LAST_WQE_REACHED tells the program that no more of its SRQ's buffers are here
// (InfiniBand 10.3.1).
void QueuePair::flush() {
  assert(state() == IBV_QPS_ERR || state() == IBV_QPS_SQE);
  flush_timer_.stop();
  const bool receives = std::exchange(receives_due_, false);
  if (receives && setup.quirks.flushes_receives_first) responder_.flush();
  requester_.flush();
  if (receives) responder_.flush();
  if (std::exchange(last_wqe_due_, false)) setup.host.raise(IBV_EVENT_QP_LAST_WQE_REACHED);
}

// A post is refused before RTS, and flushed in SQE and ERR (InfiniBand C10-96).
bool QueuePair::ring_doorbell() {
  switch (state()) {
    case IBV_QPS_RTS: requester_.run(); return true;
    case IBV_QPS_SQD: return true;
    case IBV_QPS_SQE:
    case IBV_QPS_ERR: flush_soon(); return true;
    default: requester_.discard_posted(); return false;
  }
}

void QueuePair::look_at_receives() {
  if (state() != IBV_QPS_ERR || !setup.quirks.flushes_late_receives) return;
  if (!responder_.has_receive_to_flush()) return;
  receives_due_ = true;
  flush_soon();
}

void QueuePair::resume() {
  responder_.run();
  requester_.run();
}

bool QueuePair::can_receive(const wire::Header& header) const {
  return state() >= IBV_QPS_RTR && state() <= IBV_QPS_SQE && header.service == setup.service;
}

bool QueuePair::receive(const wire::Packet& packet, Round round) {
  if (!can_receive(packet.header)) return false;
  if (packet.header.is(wire::kResponse)) {
    requester_.receive(packet, round);
  } else {
    if (std::exchange(announce_, false)) setup.host.raise(IBV_EVENT_COMM_EST);
    responder_.receive(packet, round);
  }
  return true;
}

bool QueuePair::receive(const wire::Packet& request, Round round, Sink& sink) {
  if (!can_receive(request.header)) return false;
  if (std::exchange(announce_, false)) setup.host.raise(IBV_EVENT_COMM_EST);
  responder_.receive(request, round, sink);
  return true;
}

bool QueuePair::receive_datagram(const wire::Packet& packet, const Origin& origin) {
  if (!can_receive(packet.header)) return false;
  responder_.receive_datagram(packet, origin);
  return true;
}

}  // namespace fabric::transport
