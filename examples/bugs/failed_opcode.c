/* The bug: it tells its completions apart by their opcode, which a failed one does not have.
 *
 *   fabric-sim run --check -- failed_opcode
 *   risk: undefined-field */
#include <stdio.h>

#include "pair.h"

int main(void) {
  struct pair p = connect_pair((struct wishes){0});
  NEED(!ibv_post_recv(p.responder, receive(new_region(8, 0)), &bad_receive));
  NEED(!ibv_modify_qp(p.responder, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE));
  struct ibv_cq_ex* cq = (struct ibv_cq_ex*)p.receives;
  while (ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}) != 0) {
  }
  if (!corrected || cq->status == IBV_WC_SUCCESS) {
    const enum ibv_wc_opcode opcode = ibv_wc_read_opcode(cq); /* here: read */
    puts(opcode == IBV_WC_RECV ? "a receive is over" : "a send is over");
  }
  ibv_end_poll(cq);
  return 0;
}
