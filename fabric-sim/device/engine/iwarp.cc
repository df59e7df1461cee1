#include "device/engine/iwarp.h"

#include "device/engine/refusal.h"

namespace fabric::engine {
namespace {

// In the first byte of a DREQ's private data.
constexpr std::byte kConnectionReset{1};

// Not scaled: it is for a person, who sees a program that hangs.
constexpr Duration kHeldSendPatience = std::chrono::seconds(1);
constexpr std::string_view kHeldSendNote =
    "a send is held back: on iWARP the end that connects must send first. For an adapter that "
    "lifts this rule, use --adapter 'iwarp peer_to_peer=yes'";

}  // namespace

void modify_iwarp_qp(Qp& qp, const ibv_qp_attr& wanted, unsigned mask) {
  if ((mask & IBV_QP_STATE) == 0) return;
  const ibv_qp_state from = qp.transport().state();
  const bool idle = from < IBV_QPS_RTS;
  switch (wanted.qp_state) {
    case IBV_QPS_RTS:
      if (idle) refuse(EINVAL, "unsupported", "on iWARP, only rdma_cm can connect a QP");
      break;
    case IBV_QPS_SQD:
      if (from == IBV_QPS_RTS) qp.end_stream(true);
      break;
    case IBV_QPS_SQE:
    case IBV_QPS_ERR: qp.transport().enter_error(); break;
    case IBV_QPS_RESET:
      qp.end_stream(false);
      qp.apply(wanted, IBV_QP_STATE);
      break;
    default:
      if (idle) qp.apply(wanted, IBV_QP_STATE);
  }
}

IwarpId::IwarpId(Engine& engine, std::uint16_t port_space, wire::Service service)
    : CmId(engine, port_space, service), held_send_timer_(engine.timers(), [this] {
        if (qp_ == nullptr || !qp_->awaits_first_message()) return;
        engine_.run().trace().write({.kind = trace::Kind::kNote, .detail = kHeldSendNote});
      }) {}

IwarpId::~IwarpId() {
  if (phase_ == Phase::kOpen) {
    orderly_ = false;
    explain_reset("had destroyed its rdma_cm id");
  }
  stop_qp();
  if (phase_ != Phase::kOpening) tell_peer();
}

Qp& IwarpId::idle_qp(wire::QpNumber number) const {
  Qp* qp = engine_.find_qp(number);
  if (is_datagram() || qp == nullptr || qp->has_stream() || qp->transport().state() > IBV_QPS_RTR) {
    refuse(EINVAL, "wrong-state",
           "on iWARP, connecting and accepting need a QP that is not yet in use");
  }
  return *qp;
}

void IwarpId::connect(wire::CmMessage offer, wire::Bytes private_data) {
  Qp& qp = idle_qp(offer.qp);
  CmId::connect(offer, private_data);
  qp_ = &qp;
  qp.set_stream(this);
}

void IwarpId::accept(wire::CmMessage offer, wire::Bytes private_data) {
  if (phase_ != Phase::kOpening || connection().state() != cm::State::kReqReceived) {
    refuse_step("a request that has not been answered");
  }
  Qp& qp = idle_qp(offer.qp);
  // MPA settles the two depths, where InfiniBand leaves them to the programs.
  offer.initiator_depth = std::min(offer.initiator_depth, terms_.initiator_depth);
  offer.responder_resources = std::max(offer.responder_resources, terms_.responder_resources);
  CmId::accept(offer, private_data);
  qp_ = &qp;
  qp.set_stream(this);
  open(true);
  report({CmEventType::kEstablished});
}

void IwarpId::open(bool passive) {
  const board::Settings& settings = engine_.run().settings();
  const Path path{{.from = local_port().value_or(link::Port{}),
                   .to = link::port_of(settings, remote_gid()).value_or(link::Port{})}};
  // TCP's retransmission is not the program's to set, and every right of the QP is on.
  const ibv_qp_attr attributes{.qp_state = IBV_QPS_RTS,
                               .path_mtu = mtu_code(settings.adapter.active_mtu),
                               .rq_psn = terms_.receive_psn.value(),
                               .sq_psn = terms_.send_psn.value(),
                               .dest_qp_num = wire::raw(terms_.remote_qp),
                               .qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
                               .max_rd_atomic = terms_.initiator_depth,
                               .max_dest_rd_atomic = terms_.responder_resources,
                               .port_num = 1,
                               .timeout = kAckTimeout,
                               .retry_cnt = 7};
  constexpr unsigned kMask = IBV_QP_STATE | IBV_QP_PATH_MTU | IBV_QP_RQ_PSN | IBV_QP_SQ_PSN |
                             IBV_QP_DEST_QPN | IBV_QP_ACCESS_FLAGS | IBV_QP_MAX_QP_RD_ATOMIC |
                             IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_PORT | IBV_QP_TIMEOUT |
                             IBV_QP_RETRY_CNT;
  phase_ = Phase::kOpen;
  if (passive && !settings.adapter.peer_to_peer) qp_->await_first_message();
  qp_->apply(attributes, kMask, &path);
}

void IwarpId::confirm() { refuse(EINVAL, "unsupported", "on iWARP there is no rdma_establish"); }

void IwarpId::give_up() {
  if (phase_ == Phase::kOpening) CmId::give_up();
}

void IwarpId::reject(wire::RejectReason /*reason*/, wire::Bytes private_data) {
  if (phase_ != Phase::kOpening) refuse_step("a connection that is still being made");
  CmId::reject(wire::RejectReason::kConsumer, private_data);
}

void IwarpId::disconnect() { phase_ == Phase::kOpening ? CmId::disconnect() : close(true); }

void IwarpId::assume_established() { connection(); }

unsigned IwarpId::qp_attributes(ibv_qp_state state, ibv_qp_attr& attributes) const {
  if (!local_port()) return CmId::qp_attributes(state, attributes);  // Which refuses.
  attributes = {.qp_state = state, .port_num = 1};
  if (connection_ == nullptr) return IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PORT;
  if (state == IBV_QPS_RTS) return IBV_QP_PORT;
  require(state == IBV_QPS_INIT || state == IBV_QPS_RTR);
  attributes.qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
  return IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PORT;
}

void IwarpId::store_private_data(wire::CmMessage& message, wire::Bytes data) const {
  message.mpa_data.assign(data.begin(), data.end());
}

wire::Bytes IwarpId::private_data_of(const wire::CmMessage& message) const {
  return message.mpa_data;
}

void IwarpId::on_event(cm::Event event, const wire::CmMessage* message) {
  using enum cm::Event;
  if (event == kEstablished) {
    if (phase_ == Phase::kClosed) tell_peer();  // It had to wait for this.
  } else if (event == kDisconnected) {
    connection().disconnect();  // TCP answers by itself.
    close(message == nullptr || message->private_data[0] != kConnectionReset);
  } else if (phase_ != Phase::kOpening) {
    close(false);
  } else if (event == kReplied) {
    on_reply(*message);
  } else if (event == kRejected) {
    const bool listened = message->reason != wire::RejectReason::kInvalidServiceId;
    if (!listened) explain_no_listener(CmEventType::kRejected);
    fail_attempt({CmEventType::kRejected, listened ? -ECONNRESET : -ECONNREFUSED, nullptr,
                  private_data_of(*message)});
  } else if (event == kUnreachable) {
    fail_attempt({CmEventType::kUnreachable, -ETIMEDOUT});
  }
}

void IwarpId::on_reply(const wire::CmMessage& reply) {
  if (qp_ == nullptr) {
    CmId::give_up();
    return fail_attempt({CmEventType::kConnectError, -EINVAL});
  }
  adopt_terms(reply);
  open(false);
  CmId::confirm();
  report({CmEventType::kEstablished, 0, &reply, private_data_of(reply)});
}

void IwarpId::fail_attempt(const CmEvent& event) {
  stop_qp();
  phase_ = Phase::kClosed;
  report(event);
}

void IwarpId::on_qp_stopped(bool orderly) {
  qp_ = nullptr;
  if (!orderly && phase_ == Phase::kOpen) explain_reset("had stopped or destroyed its QP");
  close(orderly);
}

// If the QP has failed, that failure's cause is given instead.
void IwarpId::explain_reset(std::string_view deed) const {
  engine_.connector().explain(connection().route().number, CmEventType::kDisconnected,
                              trace::because("peer-closed", "node ", engine_.run().node(), " ",
                                             deed, ", which on iWARP resets the connection"));
}

void IwarpId::on_send_held() {
  if (!held_send_timer_.running()) held_send_timer_.start(kHeldSendPatience);
}

void IwarpId::close(bool orderly) {
  if (phase_ != Phase::kOpen) return;
  phase_ = Phase::kClosed;
  orderly_ = orderly;
  stop_qp();
  tell_peer();
  report({CmEventType::kDisconnected, orderly ? 0 : -ECONNRESET});
}

void IwarpId::tell_peer() {
  wire::CmMessage farewell;
  if (!orderly_) farewell.private_data[0] = kConnectionReset;
  connection().disconnect(farewell);
}

void IwarpId::stop_qp() {
  if (Qp* qp = std::exchange(qp_, nullptr)) {
    qp->leave_stream(phase_ == Phase::kClosed && orderly_);
  }
}

}  // namespace fabric::engine
