/* The bug: it polls, arms the CQ, and sleeps. A completion that lands between the poll and the
 * arming notifies nobody. The cure is to poll once more after arming.
 *
 *   fabric-sim sweep -- lost_wakeup */
#include <pthread.h>
#include <stdbool.h>
#include <unistd.h>

#include "loopback.h"

/* Works for a while, and then reports with an empty message. */
static void* produce(void* argument) {
  struct loopback* loop = argument;
  usleep(10000);
  if (loopback_post(loop, NULL, 0, 0) == 0) return NULL;
  /* The consumer is asleep, and only a completion wakes it: flush one. */
  struct ibv_qp_attr error = {.qp_state = IBV_QPS_ERR};
  struct ibv_recv_wr receive = {0};
  struct ibv_send_wr send = {.opcode = IBV_WR_SEND};
  struct ibv_recv_wr* bad_receive = NULL;
  struct ibv_send_wr* bad_send = NULL;
  ibv_modify_qp(loop->sender, &error, IBV_QP_STATE);
  if (ibv_post_recv(loop->sender, &receive, &bad_receive)) {
    ibv_post_send(loop->sender, &send, &bad_send);
  }
  return NULL;
}

static int sleep_until_notified(struct loopback* loop) {
  struct ibv_cq* cq = NULL;
  void* context = NULL;
  if (ibv_get_cq_event(loop->channel, &cq, &context)) return failed("ibv_get_cq_event");
  ibv_ack_cq_events(cq, 1);
  return 0;
}

static int consume(struct loopback* loop) {
  for (bool armed = false;;) {
    struct ibv_wc wc;
    const int count = ibv_poll_cq(loop->cq, 1, &wc);
    if (count < 0) return failed("ibv_poll_cq");
    if (count > 0) return wc.status == IBV_WC_SUCCESS ? 0 : -1;
    if (!armed) {
      if (ibv_req_notify_cq(loop->cq, 0)) return failed("ibv_req_notify_cq");
#ifdef CORRECTED
      armed = true;
      continue;
#endif
    }
    if (sleep_until_notified(loop)) return -1;
    armed = false;
  }
}

int main(void) {
  struct loopback loop;
  int status = loopback_open(&loop) != 0;
  for (int round = 0; round < 3 && status == 0; ++round) {
    pthread_t producer;
    status = pthread_create(&producer, NULL, produce, &loop) != 0;
    if (status != 0) break;
    status = consume(&loop) != 0;
    pthread_join(producer, NULL);
  }
  loopback_close(&loop);
  return status;
}
