// Completion queues, shared receive queues and queue pairs. Posting and polling give errno values
// rather than throw, since throwing allocates.
#pragma once

#include <optional>
#include <span>

#include "verbs/cm.h"
#include "verbs/device.h"

namespace daplrxe::verbs {

class CompletionChannel {
 public:
  explicit CompletionChannel(const Device& device);

  ibv_comp_channel* get() const { return channel_.get(); }
  int fd() const { return channel_->fd; }

  // The next CQ that has notified, or null.
  const ibv_cq* next_notification();

 private:
  Owned<ibv_comp_channel> channel_;
};

class Cq {
 public:
  Cq(const Device& device, const CompletionChannel& channel, int entries);

  ibv_cq* get() const { return cq_.get(); }
  void arm(bool solicited_only);
  void resize(int entries);

  // The number of completions, or a negative one on failure.
  int poll(std::span<ibv_wc> into) {
    return ibv_poll_cq(get(), static_cast<int>(into.size()), into.data());
  }

 private:
  Owned<ibv_cq> cq_;
};

class Srq {
 public:
  Srq(const Pd& pd, uint32_t entries, uint32_t segments);

  ibv_srq* get() const { return srq_.get(); }
  uint32_t entries() const { return entries_; }
  void close() { srq_.close(); }
  void grow_to(uint32_t entries);
  int post(uint64_t id, std::span<ibv_sge> segments);

 private:
  Owned<ibv_srq> srq_;
  uint32_t entries_;
};

// What the provider chooses for a connected QP. The rest comes from rdma_cm.
struct QpTuning {
  ReadDepths reads;
  bool atomics;
  std::optional<uint8_t> ack_timer;
  uint8_t retries;
  uint8_t rnr_timer;
  uint8_t rnr_retries;
};

class Qp {
 public:
  Qp(const Pd& pd, const Cq& requests, const Cq& receives, const Srq* srq, ibv_qp_cap sizes);

  uint32_t number() const { return qp_->qp_num; }
  uint32_t inline_limit() const { return inline_limit_; }
  void close() { qp_.close(); }

  // RESET to INIT, after which receives may be posted; then on to RTS.
  void initialise(const CmId& id, const QpTuning& tuning);
  void activate(const CmId& id, const QpTuning& tuning);

  bool enter_error_state();
  bool is_in_error_state() const;

  int post(ibv_send_wr& request) {
    ibv_send_wr* refused = nullptr;
    return error_code(ibv_post_send(qp_.get(), &request, &refused));
  }
  int post_receive(uint64_t id, std::span<ibv_sge> segments);
  // An unsignalled write of nothing, which the peer's program cannot see.
  bool post_greeting(uint64_t id);

  // On success, the window's rkey is the key of the new binding.
  int bind(const Mw& window, ibv_mw_bind request);

 private:
  void modify(QpChange change);

  Owned<ibv_qp> qp_;
  uint32_t inline_limit_;
};

}  // namespace daplrxe::verbs
