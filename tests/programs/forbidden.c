/* More misuse than examples/bugs has, each case with what --check must make of it. */
#include <rdma/rdma_cma.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "cases.h"

/* The two call with one stack pointer. */
static void innocent_caller(struct pair p, struct ibv_mr* from, struct ibv_mr* to) {
  post(p.requester, IBV_WR_RDMA_WRITE, from, to, IBV_SEND_SIGNALED);
}
static void guilty_caller(struct pair p, struct ibv_mr* from, struct ibv_mr* to) {
  post(p.requester, IBV_WR_RDMA_WRITE, from, to, IBV_SEND_SIGNALED);
}

static void second_caller(struct pair p) {
  struct ibv_mr* from = new_region(kSize, 'A');
  struct ibv_mr* to = new_region(kSize, 0);
  innocent_caller(p, from, to);
  await(p.requests);
  guilty_caller(p, from, to);
  ((char*)from->addr)[kSize / 2] ^= (char)0x80;
  await(p.requests);
}

static void reuse(struct pair p, bool after_the_answer) {
  struct ibv_mr* message = new_region(kSize, 'A');
  expect(p.responder, new_region(kSize, 0));
  post(p.requester, IBV_WR_SEND, message, NULL, IBV_SEND_SIGNALED);
  if (after_the_answer) await(p.receives);
  memset(message->addr, 'B', kSize);
  if (!after_the_answer) await(p.receives);
  await(p.requests);
}
static void reused_before_the_answer(struct pair p) { reuse(p, false); }
static void reused_after_the_answer(struct pair p) { reuse(p, true); }

static void freed_and_used(struct pair p) {
  struct ibv_mr* cached = region_at(calloc(1, 900), 900);
  use(p, cached);
  free(cached->addr);
  use(p, cached);
}

/* libc unmaps so large a block by itself. */
static void large_block_comes_back(struct pair p) {
  const size_t size = 1 << 20;
  struct ibv_mr* cached = region_at(calloc(1, size), size);
  use(p, cached);
  free(cached->addr);
  void* again = malloc(size);
  use(p, cached);
  free(again);
}

static void pages_discarded(struct pair p) {
  struct ibv_mr* cached = new_region(kSize, 'A');
  NEED(!madvise(cached->addr, kSize, MADV_DONTNEED));
  use(p, cached);
}

static void dead_key(struct pair p) {
  struct ibv_mr* target = new_region(8, 0);
  struct ibv_mr* region = new_region(8, 'A');
  const struct ibv_mr copy = part_of(region, 0, 8);
  NEED(!ibv_dereg_mr(region));
  post(p.requester, IBV_WR_RDMA_WRITE, &copy, target, 0);
}

static void message_meets_a_dead_region(struct pair p) {
  struct ibv_mr* message = new_region(8, 'A');
  struct ibv_mr* inbox = new_region(8, 0);
  expect(p.responder, inbox);
  NEED(!ibv_dereg_mr(inbox));
  post(p.requester, IBV_WR_SEND, message, NULL, 0);
  NEED(next_completion(p.receives).status != IBV_WC_SUCCESS);
}

static void inline_despite_a_fence(struct pair p) {
  struct ibv_mr* relay = new_region(8, 0);
  post(p.requester, IBV_WR_RDMA_READ, relay, new_region(8, 'A'), 0);
  post(p.requester, IBV_WR_RDMA_WRITE, relay, new_region(8, 0), IBV_SEND_INLINE | IBV_SEND_FENCE);
}

static void write_overtakes_a_read(struct pair p) {
  struct ibv_mr* remote = new_region(8, 'A');
  post(p.requester, IBV_WR_RDMA_READ, new_region(8, 0), remote, 0);
  post(p.requester, IBV_WR_RDMA_WRITE, new_region(8, 'B'), remote, 0);
}

static void two_qps_write_one_place(struct pair p) {
  struct ibv_mr* remote = new_region(kSize, 0);
  struct pair other = connect_pair((struct wishes){0});
  post(p.requester, IBV_WR_RDMA_WRITE, new_region(kSize, 'A'), remote, 0);
  post(other.requester, IBV_WR_RDMA_WRITE, new_region(kSize, 'B'), remote, 0);
}

static void one_buffer_twice_in_an_srq(struct pair p) {
  struct ibv_srq* srq = ibv_create_srq(the_pd(), &(struct ibv_srq_init_attr){.attr = {kSlots, 1}});
  p = connect_pair((struct wishes){.srq = srq});
  struct ibv_mr* inbox = new_region(8, 0);
  for (int i = 0; i < 2; ++i) NEED(!ibv_post_srq_recv(srq, receive(inbox), &bad_receive));
  post(p.requester, IBV_WR_SEND, new_region(8, 'A'), NULL, 0);
  await(p.receives);
}

/* As perftest has it: with one wr_id for all, the program cannot tell where a message is. */
static void overwritten_in_a_sink(struct pair p) {
  struct ibv_mr* slots[] = {new_region(8, 0), new_region(8, 0)};
  for (int i = 0; i < 3; ++i) {
    struct ibv_recv_wr* work = receive(slots[i % 2]);
    work->wr_id = 0;
    NEED(!ibv_post_recv(p.responder, work, &bad_receive));
    post(p.requester, IBV_WR_SEND, new_region(8, 'A' + i), NULL, IBV_SEND_SIGNALED);
    await(p.requests);
  }
  await(p.receives);
}

static void more_receives_than_entries(struct pair p) {
  p = connect_pair((struct wishes){.cq_entries = 3});
  for (int i = 0; i < kSlots; ++i) expect(p.requester, new_region(8, 0));
}

static void deregistered_twice(struct pair p) {
  struct ibv_mr* region = new_region(8, 0);
  use(p, region);
  NEED(!ibv_dereg_mr(region));
  NEED(ibv_dereg_mr(region) == EINVAL);
}

static void destroyed_cq_polled(struct pair p) {
  struct ibv_wc wc;
  NEED(!ibv_destroy_qp(p.requester) && !ibv_destroy_cq(p.requests));
  NEED(ibv_poll_cq(p.requests, 1, &wc) < 0);
}

static void cm_event_kept(struct pair p) {
  (void)p;
  struct rdma_event_channel* channel = rdma_create_event_channel();
  struct rdma_cm_id* id = NULL;
  struct rdma_addrinfo* address = NULL;
  struct rdma_cm_event* event = NULL;
  NEED(channel && !rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
  NEED(!rdma_getaddrinfo(getenv("FABRIC_ADDR"), "7471", NULL, &address));
  NEED(!rdma_resolve_addr(id, NULL, address->ai_dst_addr, 60000));
  NEED(!rdma_get_cm_event(channel, &event));
  NEED(!rdma_destroy_id(id));
}

/* Valgrind is slow to start, so one case has both of the mistakes that it must see. */
static void for_valgrind(struct pair p) {
  struct ibv_mr* inbox = new_region(kSize, 0);
  expect(p.responder, inbox);
  printf("before: %d\n", *(char*)inbox->addr); /* here: Invalid read */
  post(p.requester, IBV_WR_SEND, region_at(malloc(kSize), kSize), NULL, IBV_SEND_SIGNALED);
  await(p.requests);
  await(p.receives);
  memset(inbox->addr, 0, kSize);

  expect(p.responder, inbox);
  fail_qp(p.responder);
  const struct ibv_wc wc = next_completion(p.receives);
  if (wc.opcode == IBV_WC_RECV) puts("a receive"); /* here: Conditional jump */
}

int main(int argc, char** argv) {
  const struct named_case cases[] = {
      CASE(second_caller, "error: send-buffer-changed"),
      CASE(reused_before_the_answer, "error: send-buffer-changed"),
      CASE(reused_after_the_answer, "risk: send-buffer-changed"),
      CASE(freed_and_used, "error: freed-memory"),
      CASE(large_block_comes_back, "error: freed-memory"),
      CASE(pages_discarded, "error: freed-memory"),
      CASE(dead_key, "error: deregistered-region"),
      CASE(message_meets_a_dead_region, "error: deregistered-region"),
      CASE(inline_despite_a_fence, "error: unfenced-read"),
      CASE(write_overtakes_a_read, "risk: unfenced-read"),
      CASE(two_qps_write_one_place, "risk: unordered-qps"),
      CASE(one_buffer_twice_in_an_srq, "risk: shared-buffer"),
      CASE(overwritten_in_a_sink, "risk: shared-buffer"),
      CASE(more_receives_than_entries, "risk: small-cq"),
      CASE(deregistered_twice, "error: destroyed-object"),
      CASE(destroyed_cq_polled, "error: destroyed-object"),
      CASE(cm_event_kept, "error: unacknowledged-event"),
      CASE(for_valgrind, ""),
      {0},
  };
  return run_case(cases, argc, argv);
}
