/* usage: verbs_load THREADS SENDS
 *
 * Each thread has two connected QPs of its own. It posts a receive to one and a signalled send of
 * 8 bytes to the other, and polls for both completions. Prints the sends of all in a second. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "pair.h"

enum { kMostThreads = 8, kBytes = 8 };

struct sender {
  pthread_t thread;
  struct pair pair;
  struct ibv_mr *outbox, *inbox;
  long sends;
};

static void complete(struct ibv_cq* cq) {
  struct ibv_wc completion;
  while (ibv_poll_cq(cq, 1, &completion) == 0) continue;
  NEED(completion.status == IBV_WC_SUCCESS);
}

static void* send_all(void* argument) {
  const struct sender* me = argument;
  struct ibv_recv_wr* into = receive(me->inbox);
  struct ibv_send_wr* message = request(IBV_WR_SEND, me->outbox, NULL, IBV_SEND_SIGNALED);
  for (long left = me->sends; left > 0; --left) {
    NEED(!ibv_post_recv(me->pair.responder, into, &bad_receive));
    NEED(!ibv_post_send(me->pair.requester, message, &bad_request));
    complete(me->pair.receives);
    complete(me->pair.requests);
  }
  return NULL;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

int main(int argc, char** argv) {
  const long threads = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
  if (threads < 1 || threads > kMostThreads) {
    fputs("usage: verbs_load THREADS SENDS\n", stderr);
    return 2;
  }
  const long sends = strtol(argv[2], NULL, 10);
  struct sender senders[kMostThreads];
  for (int i = 0; i < threads; ++i) {
    senders[i] = (struct sender){.pair = connect_pair((struct wishes){0}),
                                 .outbox = new_region(kBytes, 1),
                                 .inbox = new_region(kBytes, 0),
                                 .sends = sends};
  }
  const double start = now();
  for (int i = 0; i < threads; ++i) {
    NEED(!pthread_create(&senders[i].thread, NULL, send_all, &senders[i]));
  }
  for (int i = 0; i < threads; ++i) NEED(!pthread_join(senders[i].thread, NULL));
  printf("sends_per_second %g\n", (double)(threads * sends) / (now() - start));
  return 0;
}
