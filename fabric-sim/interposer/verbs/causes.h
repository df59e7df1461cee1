// Why a post was refused, a CQ overran or a QP is flushed, as far as can be seen above the device.
// All of it runs only once something has failed, or a QP is being closed.
#pragma once

#include "base/hints.h"
#include "interposer/verbs/objects.h"

namespace fabric::interposer {

// For a post that has failed with that errno. `refused` is as the program passed it.
FABRIC_RARE void explain_send(QpRecord& qp, ibv_send_wr* const* refused, int code);
FABRIC_RARE void explain_batch(QpRecord& qp, int code);
FABRIC_RARE void explain_receive(QpRecord& qp, ibv_recv_wr* const* refused, int code);
FABRIC_RARE void explain_receive(SrqRecord& srq, ibv_recv_wr* const* refused, int code);

// For a CQ that has no room for one more of the completions that we keep.
void explain_overrun(const CqRecord& cq);

// Before the program, or librdmacm for it, moves the QP to ERR.
void note_closing(QpRecord& qp);
// Before a flushed completion is traced, or would be.
void count_flush(QpRecord* qp, std::uint32_t number);

}  // namespace fabric::interposer
