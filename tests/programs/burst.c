/* usage: burst [short]
 *
 * Posts eight sends in one call, and prints their statuses. With "short", the fifth receive is. */
#include <stdio.h>

#include "pair.h"

enum { kSends = 8, kBytes = 64 };

int main(int argc, char** argv) {
  const bool one_is_short = argc > 1 && strcmp(argv[1], "short") == 0;
  const struct pair p = connect_pair((struct wishes){0});
  const struct ibv_send_wr* one =
      request(IBV_WR_SEND, new_region(kBytes, 1), NULL, IBV_SEND_SIGNALED);
  struct ibv_send_wr sends[kSends];
  for (int i = 0; i < kSends; ++i) {
    const struct ibv_mr* inbox = new_region(one_is_short && i == 4 ? kBytes / 2 : kBytes, 0);
    NEED(!ibv_post_recv(p.responder, receive(inbox), &bad_receive));
    sends[i] = *one;
    sends[i].next = i + 1 < kSends ? &sends[i + 1] : NULL;
  }
  NEED(!ibv_post_send(p.requester, sends, &bad_request));
  for (int i = 0; i < kSends; ++i) printf("%d\n", next_completion(p.requests).status);
  return 0;
}
