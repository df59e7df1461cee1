// The fixture, and which kind of device the suite has been told to expect.
#pragma once

#include <gtest/gtest.h>

#include "bench.h"

namespace verbs_suite {

// sim's three profiles, and the kernel's own Soft-RoCE.
enum class Kind { kHardware, kStrict, kRxe, kKernel };
Kind kind();

inline bool on_kernel() { return kind() == Kind::kKernel; }
// The suite has been run on Linux 6.1 and 6.12. It takes every release after 6.1 for the latter.
bool on_later_kernel();
// The status of a request that fails before it is sent. Later kernels report it as flushed.
inline ibv_wc_status unsent(ibv_wc_status cause) {
  return on_later_kernel() ? IBV_WC_WR_FLUSH_ERR : cause;
}
inline bool like_soft_roce() { return kind() == Kind::kRxe || on_kernel(); }
// What ibv_post_send gives for a request that the QP cannot take.
inline int unpostable() { return like_soft_roce() ? EINVAL : ENOMEM; }

// Takes the tests that cannot apply to this device out of GoogleTest's filter, and prints why.
void leave_out_what_does_not_apply();

// Every use of on_kernel() or like_soft_roce() is a row of a table in docs/verbs.md.
class Verbs : public testing::Test, public Bench {
 protected:
  // Takes the next async event, which must be of this type and about this object.
  testing::AssertionResult raises(ibv_event_type type, const void* object) const;
  testing::AssertionResult raises_nothing() const;

  // The status of a request that the target refuses. iWARP has no NAK: TCP has delivered a send or
  // a write, and a read is flushed when the connection ends.
  ibv_wc_status refused(ibv_wr_opcode opcode, ibv_wc_status nak) const {
    return !is_iwarp() ? nak : opcode == IBV_WR_RDMA_READ ? IBV_WC_WR_FLUSH_ERR : IBV_WC_SUCCESS;
  }
  bool has(ibv_wr_opcode opcode) const {
    return !is_iwarp() || opcode == IBV_WR_SEND || opcode == IBV_WR_RDMA_WRITE ||
           opcode == IBV_WR_RDMA_READ;
  }

  // A send that arrives whole.
  static testing::AssertionResult delivers(const End& from, const End& to);
};

}  // namespace verbs_suite
