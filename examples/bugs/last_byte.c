/* The bug: each end spins on the last byte of a write, and takes that to mean that the rest has
 * come. Nothing promises it.
 *
 *   fabric-sim run --check -- last_byte
 *   risk: placement-order */
#include <pthread.h>
#include <sched.h>

#include "pair.h"

struct player {
  struct ibv_qp* qp;
  struct ibv_mr *outbox, *inbox, *peers_inbox;
  bool starts;
  int written, received;
};

static void take_completion(struct player* me) {
  ++*(next_completion(me->qp->send_cq).opcode & IBV_WC_RECV ? &me->received : &me->written);
}

static void await_message(struct player* me, char round) {
  if (corrected) {
    while (me->received < round) take_completion(me);
    NEED(!ibv_post_recv(me->qp, &(struct ibv_recv_wr){0}, &bad_receive));
  } else {
    const char* last = (char*)me->inbox->addr + kSize - 1;
    while (__atomic_load_n(last, __ATOMIC_ACQUIRE) != round) sched_yield();
  }
}

static void* play(void* argument) {
  struct player* me = argument;
  const enum ibv_wr_opcode opcode = corrected ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
  for (char round = 1; round <= 60; ++round) {
    if (!me->starts) await_message(me, round);
    memset(me->outbox->addr, round, kSize);
    struct ibv_send_wr* write = request(opcode, me->outbox, me->peers_inbox, IBV_SEND_SIGNALED);
    NEED(!ibv_post_send(me->qp, write, &bad_request)); /* here: posted */
    while (me->written < round) take_completion(me);
    if (me->starts) await_message(me, round);
  }
  return NULL;
}

int main(void) {
  struct pair p = connect_pair((struct wishes){0});
  struct ibv_mr* first_inbox = new_region(kSize, 0);
  struct ibv_mr* second_inbox = new_region(kSize, 0);
  struct player first = {p.requester, new_region(kSize, 0), first_inbox, second_inbox, true};
  struct player second = {p.responder, new_region(kSize, 0), second_inbox, first_inbox, false};
  for (int i = 0; corrected && i < 2; ++i) {
    NEED(!ibv_post_recv(i ? p.responder : p.requester, &(struct ibv_recv_wr){0}, &bad_receive));
  }
  pthread_t thread;
  NEED(!pthread_create(&thread, NULL, play, &second));
  play(&first);
  NEED(!pthread_join(thread, NULL));
  return 0;
}
