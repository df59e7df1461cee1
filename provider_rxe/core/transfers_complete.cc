// Turns completions, the device's or our own flushes, into events.
//
// A completion ends the oldest entry of a ledger. The connection hears of it before the event is
// posted, since it may show that the connection is established, and again after, since it may be
// an error or the last thing that a disconnect waits for. That gives DAT's order of events.
#include <cassert>

#include "core/ep.h"
#include "core/srq.h"
#include "core/transfers.h"
#include "verbs/log.h"

namespace daplrxe::core {
namespace {

// Soft-RoCE passes on the kernel's own flag, whose value libibverbs gives to a checksum flag that
// means nothing on a reliable connection.
constexpr unsigned kWithInvalidate = IBV_WC_WITH_INV | IBV_WC_IP_CSUM_OK;

TransferStatus transfer_status(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_SUCCESS: return TransferStatus::kDone;
    case IBV_WC_WR_FLUSH_ERR: return TransferStatus::kFlushed;
    case IBV_WC_LOC_LEN_ERR: return TransferStatus::kLocalLength;
    case IBV_WC_LOC_QP_OP_ERR: return TransferStatus::kLocalEp;
    case IBV_WC_LOC_PROT_ERR:
    case IBV_WC_LOC_ACCESS_ERR:
    case IBV_WC_LOC_RDD_VIOL_ERR: return TransferStatus::kLocalProtection;
    case IBV_WC_BAD_RESP_ERR: return TransferStatus::kBadResponse;
    case IBV_WC_REM_ACCESS_ERR: return TransferStatus::kRemoteAccess;
    case IBV_WC_REM_INV_REQ_ERR:
    case IBV_WC_REM_OP_ERR:
    case IBV_WC_REM_INV_RD_REQ_ERR:
    case IBV_WC_REM_ABORT_ERR: return TransferStatus::kRemoteResponder;
    case IBV_WC_RNR_RETRY_EXC_ERR:
    case IBV_WC_RESP_TIMEOUT_ERR: return TransferStatus::kReceiverNotReady;
    case IBV_WC_MW_BIND_ERR: return TransferStatus::kBindFailed;
    default: return TransferStatus::kTransport;
  }
}

// These two tell the connection what a completion implies, on either side of its event.
void before_event(Ep& ep, const ibv_wc& completion) {
  if (completion.status != IBV_WC_WR_FLUSH_ERR) ep.connection().on_peer_heard();
  if (completion.status == IBV_WC_SUCCESS) ep.connection().on_success();
}

void after_event(Ep& ep, const ibv_wc& completion) {
  if (completion.status != IBV_WC_SUCCESS) {
    log(Log::kFailedTransfer, "EP %p: %s", ep.handle(), verbs::status_name(completion.status));
    const bool flushed = completion.status == IBV_WC_WR_FLUSH_ERR;
    flushed ? ep.connection().on_qp_stopped() : ep.connection().fail();
  }
  ep.connection().advance();
}

}  // namespace

void Transfers::end_request(TransferStatus status) {
  using Report = PostedRequest::Report;
  const PostedRequest entry = requests_.pop();
  const bool succeeded = status == TransferStatus::kDone;
  Event event{.number = EventNumber::kTransferDone,
              .operation = entry.operation,
              .status = status,
              .subject = Weak<Object>::to(ep_),
              .value = entry.cookie,
              .length = succeeded ? entry.length : 0};
  if (entry.operation == Operation::kBind) {
    if (Rmr* rmr = entry.rmr.get()) rmr->on_bind_done(entry.binding, succeeded);
    event.number = EventNumber::kBindDone;
    event.subject = {entry.rmr.slot, entry.rmr.generation};
    if (status > TransferStatus::kFlushed) event.status = TransferStatus::kBindFailed;
  }
  const bool reported = succeeded ? entry.report == Report::kAlways : entry.report != Report::kNot;
  if (reported && ep_.request_evd() != nullptr) {
    ep_.request_evd()->post(event, entry.notifies || !succeeded);
  }
}

Event Transfers::receive_event(const ibv_wc& completion, uint64_t cookie) {
  Event event{.number = EventNumber::kTransferDone,
              .operation = Operation::kReceive,
              .status = transfer_status(completion.status),
              .subject = Weak<Object>::to(ep_),
              .value = cookie};
  if (completion.status != IBV_WC_SUCCESS) return event;

  event.length = completion.byte_len;
  EpCounter counter = EpCounter::kReceive;
  if ((completion.wc_flags & IBV_WC_WITH_IMM) != 0) {
    const bool written = completion.opcode == IBV_WC_RECV_RDMA_WITH_IMM;
    event.operation = written ? Operation::kReceiveWriteImmediate : Operation::kReceiveImmediate;
    counter = written ? EpCounter::kReceiveWriteImmediate : EpCounter::kReceiveImmediate;
    event.detail = completion.imm_data;
  } else if ((completion.wc_flags & kWithInvalidate) != 0) {
    event.operation = Operation::kReceiveInvalidate;
    event.detail = completion.invalidated_rkey;
    if (Rmr* rmr = Rmr::with_context(ep_.ia(), event.detail)) rmr->on_invalidated();
  }
  ep_.counters().count(counter, event.length);
  return event;
}

bool Transfers::deliver_receive(const Event& event, bool notifies) {
  // In solicited mode it is the CQ's notification that wakes the waiter.
  if (ep_.config().attributes.receive_mode() == Notification::kSolicited) notifies = false;
  Evd* evd = ep_.receive_evd();
  return evd != nullptr && evd->post(event, notifies || event.status != TransferStatus::kDone);
}

void Transfers::end_receive(const ibv_wc& completion) {
  const PostedReceive entry = receives_.pop();
  Event event = receive_event(completion, entry.cookie);
  // Soft-RoCE has one status for every bad receive.
  if (entry.from_another_pz && event.status == TransferStatus::kLocalEp) {
    event.status = TransferStatus::kLocalProtection;
  }
  deliver_receive(event, entry.notifies);
}

void Transfers::on_completion(const ibv_wc& completion) {
  assert(requests_with_device_ <= requests_.size() && receives_with_device_ <= receives_.size());
  // A queue completes in order. Anything else is left over from a QP that had this number.
  const bool request = requests_with_device_ > 0 && requests_[0].id.value == completion.wr_id;
  const bool receive = receives_with_device_ > 0 && receives_[0].id.value == completion.wr_id;
  if (!request && !receive) return;
  before_event(ep_, completion);
  if (is_quiet()) return;  // The connection began, failed and wrote this entry off.
  if (request) {
    --requests_with_device_;
    end_request(transfer_status(completion.status));
  } else {
    --receives_with_device_;
    end_receive(completion);
  }
  after_event(ep_, completion);
}

bool Transfers::on_shared_receive(const ibv_wc& completion, uint64_t cookie) {
  before_event(ep_, completion);
  Event event = receive_event(completion, cookie);
  event.srq = Weak<Srq>::to(*ep_.srq());
  const bool queued = deliver_receive(event, true);
  if (queued) {
    ++shared_buffers_;
    ep_.on_buffer_added();
  }
  after_event(ep_, completion);
  return queued;
}

void Transfers::flush() {
  assert(is_quiet());  // Or the device could write to a buffer that we have given back.
  while (!requests_.empty()) end_request(TransferStatus::kFlushed);
  while (!receives_.empty()) end_receive({.status = IBV_WC_WR_FLUSH_ERR});
}

}  // namespace daplrxe::core
