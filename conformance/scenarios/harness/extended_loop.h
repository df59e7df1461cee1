// An extended QP that writes to itself, and its extended CQ.
#pragma once

#include <gtest/gtest.h>

#include "harness/play.h"
#include "harness/verbs_device.h"

namespace scenarios {

inline void connect_to_itself(ibv_qp* qp) {
  ibv_qp_attr path{
      .path_mtu = IBV_MTU_1024,
      .dest_qp_num = qp->qp_num,
      .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
      .ah_attr = {.grh = {.sgid_index = 1, .hop_limit = 1}, .is_global = 1, .port_num = 1},
      .min_rnr_timer = 1,
      .port_num = 1,
      .timeout = 18,
      .retry_cnt = 6,
      .rnr_retry = 7};
  check_call(ibv_query_gid(qp->context, 1, 1, &path.ah_attr.grh.dgid), "ibv_query_gid");
  const auto enter = [&](ibv_qp_state state, int mask) {
    path.qp_state = state;
    check_call(ibv_modify_qp(qp, &path, IBV_QP_STATE | mask), "ibv_modify_qp");
  };
  enter(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  enter(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                         IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  enter(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                         IBV_QP_MAX_QP_RD_ATOMIC);
}

class ExtendedLoop {
 public:
  explicit ExtendedLoop(std::uint64_t send_ops = IBV_QP_EX_WITH_RDMA_WRITE) {
    ibv_cq_init_attr_ex cq_attr{.cqe = 16, .wc_flags = IBV_WC_EX_WITH_QP_NUM};
    cq_ = made(ibv_create_cq_ex(device_.context(), &cq_attr), "ibv_create_cq_ex");
    ibv_qp_init_attr_ex attr{.send_cq = ibv_cq_ex_to_cq(cq_),
                             .recv_cq = ibv_cq_ex_to_cq(cq_),
                             .cap = {8, 1, 1, 1},
                             .qp_type = IBV_QPT_RC,
                             .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                             .pd = device_.pd(),
                             .send_ops_flags = send_ops};
    qp_ = ibv_qp_to_qp_ex(made(ibv_create_qp_ex(device_.context(), &attr), "ibv_create_qp_ex"));

    send_slots_ = static_cast<int>(attr.cap.max_send_wr);
    connect_to_itself(&qp_->qp_base);
  }
  ExtendedLoop(const ExtendedLoop&) = delete;
  ~ExtendedLoop() {
    EXPECT_EQ(ibv_destroy_qp(&qp_->qp_base), 0);
    EXPECT_EQ(ibv_destroy_cq(ibv_cq_ex_to_cq(cq_)), 0);
  }

  // In one batch, of which only the last is signalled.
  int write(int first, int last) {
    ibv_wr_start(qp_);
    for (int n = first; n <= last; ++n) {
      const ibv_sge from = device_.segment(n);
      qp_->wr_id = n;
      qp_->wr_flags = n == last ? IBV_SEND_SIGNALED : 0;
      ibv_wr_rdma_write(qp_, device_.exposed().key, device_.exposed().address);
      ibv_wr_set_sge(qp_, from.lkey, from.addr, from.length);
    }
    return ibv_wr_complete(qp_);
  }
  int write(int n) { return write(n, n); }

  const VerbsDevice& device() const { return device_; }
  ibv_qp_ex* qp() const { return qp_; }
  int send_slots() const { return send_slots_; }

  bool is_empty() {
    ibv_poll_cq_attr attr{};
    const int result = ibv_start_poll(cq_, &attr);
    if (result == 0) ibv_end_poll(cq_);
    return result == ENOENT;
  }

  // The next completion must be of this message.
  ibv_wc_status status_of(int n) {
    ibv_poll_cq_attr attr{};
    await("a completion", [&] { return ibv_start_poll(cq_, &attr) == 0; });
    EXPECT_EQ(cq_->wr_id, n);
    const ibv_wc_status status = cq_->status;
    EXPECT_EQ(ibv_wc_read_qp_num(cq_), qp_->qp_base.qp_num);
    if (status == IBV_WC_SUCCESS) {
      EXPECT_EQ(ibv_wc_read_opcode(cq_), IBV_WC_RDMA_WRITE);
    }
    ibv_end_poll(cq_);
    return status;
  }

 private:
  VerbsDevice device_;
  ibv_cq_ex* cq_;
  ibv_qp_ex* qp_;
  int send_slots_;
};

}  // namespace scenarios
