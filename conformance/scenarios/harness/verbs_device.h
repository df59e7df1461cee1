// The node's adapter as a verbs program holds it: a PD, registered messages, and one CQ.
// Here and in the ends built on it, a call that fails throws.
#pragma once

#include <infiniband/verbs.h>

#include <functional>
#include <optional>

#include "harness/messages.h"

namespace scenarios {

// For a call that gives zero, or an errno, or -1 and errno.
void check_call(int result, const char* call);

template <typename Object>
Object* made(Object* object, const char* call) {
  check_call(object == nullptr ? -1 : 0, call);
  return object;
}

// Whether the descriptor is readable now; and waiting until it is.
bool readable(int fd);
void await_readable(int fd, const char* what);

class VerbsDevice {
 public:
  explicit VerbsDevice(int cq_depth = 2 * kMostMessages);
  VerbsDevice(const VerbsDevice&) = delete;
  VerbsDevice& operator=(const VerbsDevice&) = delete;
  // Expects every object to go without complaint.
  ~VerbsDevice();

  ibv_context* context() const { return pd_->context; }
  ibv_pd* pd() const { return pd_; }
  ibv_cq* cq() const { return cq_; }
  Messages& messages() { return messages_; }
  RemoteMemory exposed() const { return {messages_.address(), mr_->rkey}; }
  ibv_sge segment(int n) const {
    return {messages_.address() + Messages::offset(n), kMessageSize, mr_->lkey};
  }
  ibv_qp_init_attr qp_attributes(ibv_qp_type type) const;
  ibv_port_state port_state() const;

  // Posts these messages in one call, so that all are posted before any can fail. `request` gives
  // the opcode and the destination of each.
  void post_all(ibv_qp* qp, int first, int last, const std::function<ibv_send_wr(int)>& request);

  std::optional<ibv_wc> poll() const;
  ibv_wc next_completion() const;
  // The next completions must be those of these messages, in order.
  void completes(int first, int last, ibv_wc_status status = IBV_WC_SUCCESS) const;
  // Likewise, and their bytes must have arrived.
  void receives(int first, int last);
  void stays_empty() const;

  // COMM_EST is passed over unless it is asked for: any connection may raise it.
  ibv_event_type next_async_event(bool with_comm_est = false) const;
  void raises_nothing() const;

 private:
  Messages messages_;
  ibv_context** contexts_;
  ibv_pd* pd_;
  ibv_mr* mr_;
  ibv_comp_channel* channel_;
  ibv_cq* cq_;
};

}  // namespace scenarios
