/* What looks like misuse and is not. --check must find nothing in any of these. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cases.h"

static void inline_reused(struct pair p) {
  struct ibv_mr* message = new_region(8, 0);
  for (int i = 0; i < 4; ++i) {
    expect(p.responder, new_region(8, 0));
    memset(message->addr, 'A' + i, 8);
    post(p.requester, IBV_WR_SEND, message, NULL,
         IBV_SEND_INLINE | (i == 3 ? IBV_SEND_SIGNALED : 0));
  }
  NEED(!ibv_dereg_mr(message));
  await(p.requests);
  for (int i = 0; i < 4; ++i) await(p.receives);
}

static void one_source_for_many(struct pair p) {
  struct ibv_mr* source = new_region(kSize, 'A');
  struct ibv_mr* target = new_region(kSize, 0);
  for (int i = 1; i <= kSlots; ++i) {
    post(p.requester, IBV_WR_RDMA_WRITE, source, target, i == kSlots ? IBV_SEND_SIGNALED : 0);
  }
  await(p.requests);
  memset(source->addr, 'B', kSize);
  use(p, source);
}

static void reads_into_one_buffer(struct pair p) {
  struct ibv_mr* buffer = new_region(kSize, 'X');
  post(p.requester, IBV_WR_RDMA_WRITE, buffer, new_region(kSize, 0), 0);
  post(p.requester, IBV_WR_RDMA_READ, buffer, new_region(kSize, 'A'), 0);
  post(p.requester, IBV_WR_RDMA_READ, buffer, new_region(kSize, 'B'), IBV_SEND_SIGNALED);
  await(p.requests);
}

static void reply_in_the_requests_buffer(struct pair p) {
  struct ibv_mr* buffer = new_region(kSize, 'Q');
  expect(p.requester, buffer);
  expect(p.responder, new_region(kSize, 0));
  post(p.requester, IBV_WR_SEND, buffer, NULL, IBV_SEND_SIGNALED);
  await(p.receives);
  post(p.responder, IBV_WR_SEND, new_region(kSize, 'R'), NULL, 0);
  await(p.requests);
  await(p.requests);
}

static void unsignalled_reused_once_answered(struct pair p) {
  struct ibv_mr* message = new_region(kSize, 'A');
  expect(p.responder, new_region(kSize, 0));
  post(p.requester, IBV_WR_SEND, message, NULL, 0);
  await(p.receives);
  memset(message->addr, 'B', kSize);
  use(p, message);
}

static void write_into_a_receive(struct pair p) {
  struct ibv_mr* buffer = new_region(kSize, 0);
  expect(p.responder, buffer);
  expect(p.responder, buffer);
  for (int i = 0; i < 2; ++i) {
    post(p.requester, IBV_WR_RDMA_WRITE_WITH_IMM, new_region(kSize, 'A' + i), buffer,
         IBV_SEND_SIGNALED);
    await(p.requests);
  }
  await(p.receives);
  await(p.receives);
}

static void peer_writes_a_source(struct pair p) {
  struct ibv_mr* shared = new_region(kSize, 'A');
  post(p.requester, IBV_WR_RDMA_WRITE, shared, new_region(kSize, 0), IBV_SEND_SIGNALED);
  post(p.responder, IBV_WR_RDMA_WRITE, new_region(kSize, 'B'), shared, IBV_SEND_SIGNALED);
  await(p.receives);
  await(p.requests);
}

/* A small block keeps its pages, and libc gives it out again from within. */
static void cache_outlives_a_block(struct pair p) {
  char* block = malloc(40);
  const uintptr_t address = (uintptr_t)block;
  struct ibv_mr* cached = region_at(block, 40);
  free(block);
  char* again = strdup("a text of as many bytes as the block..");
  NEED((uintptr_t)again == address);
  use(p, cached);
  free(again);
}

static void part_of_a_region_unmapped(struct pair p) {
  const size_t half = 1 << 16;
  struct ibv_mr* region = new_region(2 * half, 'A');
  const struct ibv_mr kept = part_of(region, half, half);
  NEED(!munmap(region->addr, half));
  use(p, &kept);
}

static void a_mapping_that_fails(struct pair p) {
  struct ibv_mr* region = new_region(kSize, 'A');
  NEED(mmap(region->addr, kSize, PROT_READ, MAP_PRIVATE | MAP_FIXED, -1, 0) == MAP_FAILED);
  use(p, region);
}

static void source_made_unreadable(struct pair p) {
  struct ibv_mr* region = new_region(kSize, 'A');
  post(p.requester, IBV_WR_RDMA_WRITE, region, new_region(kSize, 0), IBV_SEND_SIGNALED);
  NEED(!mprotect(region->addr, kSize, PROT_NONE));
  await(p.requests);
  use(p, region);
}

static void refused_requests_hold_nothing(struct pair p) {
  struct ibv_mr* target = new_region(8, 0);
  struct ibv_mr* message = NULL;
  int posted = -1;
  do {
    message = new_region(8, 'A');
    ++posted;
  } while (!ibv_post_send(
      p.requester, request(IBV_WR_RDMA_WRITE, message, target, IBV_SEND_SIGNALED), &bad_request));
  memset(message->addr, 'B', 8);
  NEED(!ibv_dereg_mr(message));
  while (posted-- > 0) await(p.requests);
  use(p, target);
}

static void teardown_under_receives(struct pair p) {
  void* block = malloc(kSize);
  struct ibv_mr* inbox = region_at(block, kSize);
  expect(p.responder, inbox);
  expect(p.responder, inbox);
  NEED(!ibv_dereg_mr(inbox));
  free(block);
  fail_qp(p.responder);
  NEED(next_completion(p.receives).status == IBV_WC_WR_FLUSH_ERR);
  NEED(!ibv_destroy_qp(p.responder));
}

enum { kThreads = 3, kEach = 200, kWindow = 4 };
static struct pair crowded;
static int arrived[kThreads];

/* Whoever polls a completion tells its owner. */
static void* send_and_poll(void* argument) {
  const int me = (int)((int*)argument - arrived);
  struct ibv_mr* message = new_region(64, 0);
  for (int i = 0; i < kEach; ++i) {
    memset(message->addr, me * kEach + i, 64);
    struct ibv_send_wr* send = request(IBV_WR_SEND, message, NULL, IBV_SEND_SIGNALED);
    send->wr_id = me;
    NEED(!ibv_post_send(crowded.requester, send, &bad_request));
    while (__atomic_load_n(&arrived[me], __ATOMIC_ACQUIRE) == i) {
      struct ibv_wc wc;
      if (ibv_poll_cq(crowded.requests, 1, &wc) == 1)
        __atomic_add_fetch(&arrived[wc.wr_id], 1, __ATOMIC_RELEASE);
    }
  }
  return NULL;
}

static void threads_share_a_qp(struct pair p) {
  crowded = p;
  struct ibv_mr* inboxes[kWindow];
  for (int i = 0; i < kWindow; ++i) expect(p.responder, inboxes[i] = new_region(64, 0));
  pthread_t threads[kThreads];
  for (int i = 0; i < kThreads; ++i)
    NEED(!pthread_create(&threads[i], NULL, send_and_poll, &arrived[i]));
  for (int i = 0; i < kThreads * kEach; ++i) {
    await(p.receives);
    expect(p.responder, inboxes[i % kWindow]);
  }
  for (int i = 0; i < kThreads; ++i) NEED(!pthread_join(threads[i], NULL));
}

static void busy_cq_owed_an_event(struct pair p) {
  NEED(!ibv_req_notify_cq(p.requests, 0));
  use(p, new_region(8, 'A'));
  struct ibv_cq* cq = NULL;
  void* context = NULL;
  NEED(!ibv_get_cq_event(p.requests->channel, &cq, &context));
  NEED(ibv_destroy_cq(cq) == EBUSY);
  ibv_ack_cq_events(cq, 1);
}

static void* exchange_one(void* pair) {
  const struct pair* p = pair;
  post(p->requester, IBV_WR_SEND, new_region(8, 'A'), NULL, IBV_SEND_SIGNALED);
  static volatile char inbox[8];
  expect(p->responder, ibv_reg_mr(the_pd(), (char*)inbox, sizeof inbox, IBV_ACCESS_LOCAL_WRITE));
  while (inbox[0] == 0) usleep(1000); /* --check looks at the buffer in the first poll */
  await(p->requests);
  await(p->receives);
  return NULL;
}

/* Lets another thread use this pair once the device has modified a QP, before the call returns. */
static _Thread_local struct pair* overtaking;
__attribute__((visibility("default"))) ssize_t write(int fd, const void* bytes, size_t size) {
  static ssize_t (*next)(int, const void*, size_t);
  if (!next) *(void**)&next = dlsym(RTLD_NEXT, "write");
  const ssize_t result = next(fd, bytes, size);
  if (overtaking && size != 0 && *(const char*)bytes == IB_USER_VERBS_CMD_MODIFY_QP) {
    pthread_t thread;
    NEED(!pthread_create(&thread, NULL, exchange_one, overtaking) && !pthread_join(thread, NULL));
    overtaking = NULL;
  }
  return result;
}

static void enter(struct ibv_qp* qp, enum ibv_qp_state state, struct ibv_qp_attr attr, int mask) {
  attr.qp_state = state;
  NEED(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | mask));
}

static void message_overtakes_rtr(struct pair p) {
  const int to_init = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
  const int to_rtr = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                     IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  const int to_rts = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                     IBV_QP_MAX_QP_RD_ATOMIC;
  struct ibv_qp_attr attr;
  struct ibv_qp_init_attr shape;
  NEED(!ibv_query_qp(p.requester, &attr, to_init | to_rtr | to_rts, &shape));
  shape.recv_cq = p.receives;
  p.requester = ibv_create_qp(the_pd(), &shape);
  p.responder = ibv_create_qp(the_pd(), &shape);
  NEED(p.requester && p.responder);

  attr.dest_qp_num = p.responder->qp_num;
  enter(p.requester, IBV_QPS_INIT, attr, to_init);
  enter(p.requester, IBV_QPS_RTR, attr, to_rtr);
  enter(p.requester, IBV_QPS_RTS, attr, to_rts);
  attr.dest_qp_num = p.requester->qp_num;
  enter(p.responder, IBV_QPS_INIT, attr, to_init);
  overtaking = &p;
  enter(p.responder, IBV_QPS_RTR, attr, to_rtr);
  NEED(!overtaking);
}

int main(int argc, char** argv) {
  const struct named_case cases[] = {
      CASE(inline_reused, ""),
      CASE(one_source_for_many, ""),
      CASE(reads_into_one_buffer, ""),
      CASE(reply_in_the_requests_buffer, ""),
      CASE(unsignalled_reused_once_answered, ""),
      CASE(write_into_a_receive, ""),
      CASE(peer_writes_a_source, ""),
      CASE(cache_outlives_a_block, ""),
      CASE(part_of_a_region_unmapped, ""),
      CASE(a_mapping_that_fails, ""),
      CASE(source_made_unreadable, ""),
      CASE(refused_requests_hold_nothing, ""),
      CASE(teardown_under_receives, ""),
      CASE(threads_share_a_qp, ""),
      CASE(busy_cq_owed_an_event, ""),
      CASE(message_overtakes_rtr, ""),
      {0},
  };
  return run_case(cases, argc, argv);
}
