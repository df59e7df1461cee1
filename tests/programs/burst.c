/* usage: burst write|send [bad]
 *
 * Posts eight requests in one call, and prints their statuses. With "bad", the fifth is refused. */
#include <stdio.h>

#include "pair.h"

enum { kRequests = 8, kBytes = 64 };

int main(int argc, char** argv) {
  NEED(argc > 1);
  const enum ibv_wr_opcode opcode = strcmp(argv[1], "write") == 0 ? IBV_WR_RDMA_WRITE : IBV_WR_SEND;
  const struct pair p = connect_pair((struct wishes){0});
  const struct ibv_mr* outbox = new_region(kBytes, 1);
  struct ibv_send_wr sends[kRequests];
  for (int i = 0; i < kRequests; ++i) {
    const struct ibv_mr* inbox = new_region(argc > 2 && i == 4 ? kBytes / 2 : kBytes, 0);
    NEED(!ibv_post_recv(p.responder, receive(inbox), &bad_receive));
    sends[i] = *request(opcode, outbox, inbox, IBV_SEND_SIGNALED);
    sends[i].next = i + 1 < kRequests ? &sends[i + 1] : NULL;
  }
  NEED(!ibv_post_send(p.requester, sends, &bad_request));
  for (int i = 0; i < kRequests; ++i) printf("%d\n", next_completion(p.requests).status);
  return 0;
}
