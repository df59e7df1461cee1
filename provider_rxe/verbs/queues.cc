// The verbs calls on queues.
#include "verbs/queues.h"

namespace daplrxe::verbs {
namespace {

ibv_recv_wr receive_request(uint64_t id, std::span<ibv_sge> segments) {
  return {.wr_id = id, .sg_list = segments.data(), .num_sge = static_cast<int>(segments.size())};
}

// A queue that the device cannot make that long, or cannot resize at all, has run out.
void check_resize(const char* call, int result) {
  const int code = error_code(result);
  check(call, code == EINVAL || code == EOPNOTSUPP ? ENOSPC : code);
}

}  // namespace

CompletionChannel::CompletionChannel(const Device& device)
    : channel_("ibv_create_comp_channel", ibv_create_comp_channel(device.context())) {
  make_nonblocking(fd());
}

const ibv_cq* CompletionChannel::next_notification() {
  ibv_cq* cq = nullptr;
  void* context = nullptr;
  if (!got_event("ibv_get_cq_event", ibv_get_cq_event(get(), &cq, &context))) return nullptr;
  ibv_ack_cq_events(cq, 1);
  return cq;
}

Cq::Cq(const Device& device, const CompletionChannel& channel, int entries)
    : cq_("ibv_create_cq", ibv_create_cq(device.context(), entries, nullptr, channel.get(), 0)) {}

void Cq::arm(bool solicited_only) {
  check("ibv_req_notify_cq", ibv_req_notify_cq(get(), solicited_only));
}

void Cq::resize(int entries) { check_resize("ibv_resize_cq", ibv_resize_cq(get(), entries)); }

Srq::Srq(const Pd& pd, uint32_t entries, uint32_t segments) {
  ibv_srq_init_attr attributes{.attr = {.max_wr = entries, .max_sge = segments}};
  srq_ = {"ibv_create_srq", ibv_create_srq(pd.get(), &attributes)};
  entries_ = attributes.attr.max_wr;
}

void Srq::grow_to(uint32_t entries) {
  if (entries <= entries_) return;
  ibv_srq_attr attributes{.max_wr = entries};
  check_resize("ibv_modify_srq", ibv_modify_srq(get(), &attributes, IBV_SRQ_MAX_WR));
  entries_ = entries;
}

int Srq::post(uint64_t id, std::span<ibv_sge> segments) {
  ibv_recv_wr request = receive_request(id, segments);
  ibv_recv_wr* refused = nullptr;
  return error_code(ibv_post_srq_recv(get(), &request, &refused));
}

Qp::Qp(const Pd& pd, const Cq& requests, const Cq& receives, const Srq* srq, ibv_qp_cap sizes)
    : inline_limit_(sizes.max_inline_data) {
  ibv_qp_init_attr attributes{.send_cq = requests.get(),
                              .recv_cq = receives.get(),
                              .srq = srq != nullptr ? srq->get() : nullptr,
                              .cap = sizes,
                              .qp_type = IBV_QPT_RC};
  ibv_qp* qp = ibv_create_qp(pd.get(), &attributes);
  // No query tells how much a device takes inline. It refuses what is too much.
  while (qp == nullptr && errno == EINVAL && inline_limit_ > 0) {
    attributes.cap = sizes;
    attributes.cap.max_inline_data = inline_limit_ /= 2;
    qp = ibv_create_qp(pd.get(), &attributes);
  }
  qp_ = {"ibv_create_qp", qp};
}

void Qp::modify(QpChange change) {
  check("ibv_modify_qp", ibv_modify_qp(qp_.get(), &change.attributes, change.mask));
}

void Qp::initialise(const CmId& id, const QpTuning& tuning) {
  QpChange change = id.change_for(IBV_QPS_INIT);
  unsigned& access = change.attributes.qp_access_flags;
  access = IBV_ACCESS_REMOTE_WRITE;
  if (tuning.reads.in > 0) access |= IBV_ACCESS_REMOTE_READ;
  if (tuning.reads.in > 0 && tuning.atomics) access |= IBV_ACCESS_REMOTE_ATOMIC;
  modify(change);
}

void Qp::activate(const CmId& id, const QpTuning& tuning) {
  // With a depth of 0 a read would wait for ever. With 1, a peer that takes none refuses it.
  constexpr uint8_t kLeastDepth = 1;

  QpChange change = id.change_for(IBV_QPS_RTR);
  change.attributes.max_dest_rd_atomic = std::max(tuning.reads.in, kLeastDepth);
  change.attributes.min_rnr_timer = tuning.rnr_timer;
  modify(change);

  change = id.change_for(IBV_QPS_RTS);
  change.attributes.max_rd_atomic = std::max(tuning.reads.out, kLeastDepth);
  change.attributes.timeout = tuning.ack_timer.value_or(change.attributes.timeout);
  change.attributes.retry_cnt = tuning.retries;
  change.attributes.rnr_retry = tuning.rnr_retries;
  modify(change);
}

bool Qp::enter_error_state() {
  ibv_qp_attr attributes{.qp_state = IBV_QPS_ERR};
  return attempt("ibv_modify_qp", ibv_modify_qp(qp_.get(), &attributes, IBV_QP_STATE));
}

bool Qp::is_in_error_state() const {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr unused{};
  return !attempt("ibv_query_qp", ibv_query_qp(qp_.get(), &attributes, IBV_QP_STATE, &unused)) ||
         attributes.qp_state == IBV_QPS_ERR;
}

int Qp::post_receive(uint64_t id, std::span<ibv_sge> segments) {
  ibv_recv_wr request = receive_request(id, segments);
  ibv_recv_wr* refused = nullptr;
  return error_code(ibv_post_recv(qp_.get(), &request, &refused));
}

bool Qp::post_greeting(uint64_t id) {
  ibv_send_wr work{.wr_id = id, .opcode = IBV_WR_RDMA_WRITE};
  work.wr.rdma.rkey = 1;  // It is not checked, but some adapters give 0 a meaning.
  return attempt("ibv_post_send", post(work));
}

int Qp::bind(const Mw& window, ibv_mw_bind request) {
  if (window->type == IBV_MW_TYPE_1) {
    return error_code(ibv_bind_mw(qp_.get(), window.get(), &request));
  }
  ibv_send_wr work{
      .wr_id = request.wr_id, .opcode = IBV_WR_BIND_MW, .send_flags = request.send_flags};
  work.bind_mw = {window.get(), ibv_inc_rkey(window->rkey), request.bind_info};
  const int code = post(work);
  if (code == 0) window->rkey = work.bind_mw.rkey;
  return code;
}

}  // namespace daplrxe::verbs
