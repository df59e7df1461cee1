/* The bug: it destroys a QP without waiting for its last WQE. Any receive that the QP has taken
 * from the SRQ is lost to the others.
 *
 *   fabric-sim run --check -- srq_deserter
 *   risk: last-wqe */
#include "pair.h"

int main(void) {
  struct ibv_srq* srq = ibv_create_srq(the_pd(), &(struct ibv_srq_init_attr){.attr = {kSlots, 1}});
  NEED(srq);
  struct pair p = connect_pair((struct wishes){.srq = srq});
  NEED(!ibv_modify_qp(p.responder, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE));
  if (corrected) {
    struct ibv_async_event event;
    NEED(!ibv_get_async_event(srq->context, &event));
    NEED(event.event_type == IBV_EVENT_QP_LAST_WQE_REACHED);
    ibv_ack_async_event(&event);
  }
  NEED(!ibv_destroy_qp(p.responder));                                     /* here: destroyed */
  NEED(!ibv_post_srq_recv(srq, receive(new_region(8, 0)), &bad_receive)); /* here: noticed */
  return 0;
}
