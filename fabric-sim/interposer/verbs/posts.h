// The way from the program's work requests to the device: starve-recv and revoke-key.
#pragma once

#include "interposer/verbs/objects.h"

namespace fabric::interposer {

// What we put in a context's ops.
int post_send(ibv_qp* raw, ibv_send_wr* requests, ibv_send_wr** refused);
int post_recv(ibv_qp* raw, ibv_recv_wr* requests, ibv_recv_wr** refused);
int post_srq_recv(ibv_srq* raw, ibv_recv_wr* requests, ibv_recv_wr** refused);
int bind_mw(ibv_qp* raw, ibv_mw* mw, ibv_mw_bind* bind);

// Replaces the ibv_wr_* functions of an extended QP with ours. Gives those that it found.
std::unique_ptr<ExtendedQp> wrap_extended_qp(ibv_qp_ex& raw, std::uint64_t send_ops);

// Posts what the QP has hidden, due or not, so that it is flushed with the rest.
void reveal_receives(const Lock& lock, QpRecord& qp);

// For the agent. Says when it has more to do.
Instant tend_hidden_receives();

}  // namespace fabric::interposer
