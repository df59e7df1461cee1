// The lives of completion channels, CQs and SRQs.
#pragma once

#include "interposer/verbs/objects.h"

namespace fabric::interposer {

// What we put in a context's ops.
ibv_cq_ex* create_cq_ex(ibv_context* context, ibv_cq_init_attr_ex* attr);
ibv_srq* create_srq_ex(ibv_context* context, ibv_srq_init_attr_ex* attr);

// For a CQ whose device has been closed under it. Hold the lock.
void forget_cq(const CqRecord& cq);

}  // namespace fabric::interposer
