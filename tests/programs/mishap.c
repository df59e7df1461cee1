// `mishap HOW` hangs or crashes in the way named, each time at a line that is marked with that
// name.
#define _GNU_SOURCE
#include <infiniband/verbs.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "loopback.h"

// The tests wait for this before the time may run out.
static void announce(void) {
  FILE* file = fopen("arrived", "a");
  fputs("\n", file);
  fclose(file);
}

static int forget_cq_event(void) {
  struct loopback loop;
  struct ibv_cq* cq = NULL;
  void* context = NULL;
  if (loopback_open(&loop) || ibv_req_notify_cq(loop.cq, 0) || loopback_post(&loop, NULL, 0, 0) ||
      ibv_get_cq_event(loop.channel, &cq, &context)) {
    return 1;
  }
  ibv_destroy_qp(loop.sender);
  ibv_destroy_qp(loop.receiver);
  announce();
  return ibv_destroy_cq(loop.cq);  // cq-event
}

static int forget_cm_event(void) {
  struct rdma_event_channel* channel = rdma_create_event_channel();
  struct rdma_cm_id* id = NULL;
  struct rdma_addrinfo* peer = NULL;
  struct rdma_cm_event* event = NULL;
  if (rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) ||
      rdma_getaddrinfo(getenv("FABRIC_ADDR_2"), "7471", NULL, &peer) ||
      rdma_resolve_addr(id, NULL, peer->ai_dst_addr, 1000) || rdma_get_cm_event(channel, &event)) {
    return 1;
  }
  announce();
  return rdma_destroy_id(id);  // cm-event
}

static void* read_pipe(void* ends) {
  char byte = 0;
  return read(*(int*)ends, &byte, 1) > 0 ? NULL : ends;  // read
}

static int join_readers(void) {
  int ends[2];
  pthread_t readers[3];
  if (pipe(ends)) return 1;
  for (int i = 0; i < 3; ++i) pthread_create(&readers[i], NULL, read_pipe, ends);
  announce();
  return pthread_join(readers[0], NULL);  // join
}

_Noreturn static void spin(void) {
  announce();
  for (;;) continue;  // spin
}

static int load(const volatile int* from) { return *from; }  // null

static void step_aside(int number) { signal(number, SIG_DFL); }

// The return address is lost, so an unwinder that follows it faults.
static void smash_and_abort(void) {
  ((void* volatile*)__builtin_frame_address(0))[1] = (void*)8;
  abort();  // smashed
}

int main(int count, char** words) {
  const char* how = count > 1 ? words[1] : "";
  if (count > 2 && strcmp(words[2], "unseen") == 0) prctl(PR_SET_DUMPABLE, 0);
  if (strcmp(how, "cq-event") == 0) return forget_cq_event();
  if (strcmp(how, "cm-event") == 0) return forget_cm_event();
  if (strcmp(how, "join") == 0) return join_readers();
  if (strcmp(how, "spin") == 0) spin();
  if (strcmp(how, "smashed") == 0) smash_and_abort();
  // Like a runtime, it sets its handler only where there is none.
  if (strcmp(how, "handled") == 0 && signal(SIGSEGV, step_aside) != SIG_DFL) return 1;
  return load(NULL);  // main
}
