/* The bug: it passes a message on without looking at the status, and a failed completion has no
 * length.
 *
 *   fabric-sim run --check -- failed_length
 *   error: undefined-field */
#include "pair.h"

int main(void) {
  struct pair p = connect_pair((struct wishes){0});
  struct pair onward = connect_pair((struct wishes){0});
  struct ibv_mr* inbox = new_region(kSize, 0);
  NEED(!ibv_post_recv(p.responder, receive(inbox), &bad_receive));
  NEED(!ibv_modify_qp(p.responder, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE));
  const struct ibv_wc wc = next_completion(p.receives); /* here: polled */
  if (corrected && wc.status != IBV_WC_SUCCESS) return 0;
  struct ibv_send_wr* send = request(IBV_WR_SEND, inbox, NULL, 0);
  send->sg_list->length = wc.byte_len;
  ibv_post_send(onward.requester, send, &bad_request); /* here: posted */
  return 0;
}
