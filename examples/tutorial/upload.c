/* The program of docs/tutorial.md. A client sends eight blocks to a server. It has one bug.
 *
 *   upload            is the server
 *   upload ADDRESS    is the client */
#include <errno.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <string.h>

enum { kBlocks = 8, kBlockSize = 512 };

static char blocks[kBlocks][kBlockSize];

static int fail(const char* what, const char* why) {
  fprintf(stderr, "upload: %s: %s\n", what, why);
  return 1;
}

static int await_send(struct rdma_cm_id* id) {
  for (;;) {
    struct ibv_wc wc;
    if (rdma_get_send_comp(id, &wc) < 0) return fail("wait", strerror(errno));
    if (wc.status == IBV_WC_SUCCESS) return 0;
    /* The adapter sends a lost packet again, so keep waiting. */
  }
}

static int send_blocks(struct rdma_cm_id* id, struct ibv_mr* mr) {
  if (rdma_connect(id, NULL)) return fail("connect", strerror(errno));
  for (int i = 0; i < kBlocks; ++i) {
    if (rdma_post_send(id, NULL, blocks[i], kBlockSize, mr, IBV_SEND_SIGNALED)) {
      return fail("post", strerror(errno));
    }
    if (await_send(id)) return 1;
  }
  printf("sent %d blocks\n", kBlocks);
  return 0;
}

static int receive_blocks(struct rdma_cm_id* id, struct ibv_mr* mr) {
  for (int i = 0; i < kBlocks; ++i) {
    if (rdma_post_recv(id, NULL, blocks[i], kBlockSize, mr)) return fail("post", strerror(errno));
  }
  if (rdma_accept(id, NULL)) return fail("accept", strerror(errno));
  /* The adapter takes the blocks in by itself, so all there is to wait for is that the client hangs
   * up. A quick one has done so already. */
  if (id->event->event != RDMA_CM_EVENT_DISCONNECTED) {
    struct rdma_cm_event* event = NULL;
    if (rdma_get_cm_event(id->channel, &event)) return fail("wait", strerror(errno));
    rdma_ack_cm_event(event);
  }
  for (int i = 0; i < kBlocks; ++i) {
    struct ibv_wc wc;
    if (ibv_poll_cq(id->recv_cq, 1, &wc) != 1) return fail("receive", "the client left early");
    if (wc.status != IBV_WC_SUCCESS) return fail("receive", ibv_wc_status_str(wc.status));
  }
  return 0;
}

/* The adapter may touch only memory that has been registered with it. */
static int transfer(struct rdma_cm_id* id, int (*work)(struct rdma_cm_id*, struct ibv_mr*)) {
  struct ibv_mr* mr = rdma_reg_msgs(id, blocks, sizeof blocks);
  if (mr == NULL) return fail("register", strerror(errno));
  const int status = work(id, mr);
  rdma_destroy_qp(id);
  rdma_dereg_mr(mr);
  return status;
}

static int serve(struct rdma_cm_id* listener) {
  struct rdma_cm_id* id = NULL;
  if (rdma_listen(listener, 1) || rdma_get_request(listener, &id)) {
    return fail("listen", strerror(errno));
  }
  const int status = transfer(id, receive_blocks);
  rdma_destroy_ep(id);
  return status;
}

int main(int argc, char** argv) {
  const char* server = argc > 1 ? argv[1] : NULL;
  struct rdma_addrinfo hints = {.ai_flags = server ? 0 : RAI_PASSIVE, .ai_port_space = RDMA_PS_TCP};
  struct rdma_addrinfo* address = NULL;
  if (rdma_getaddrinfo(server, "7471", &hints, &address)) return fail("address", "not found");

  struct ibv_qp_init_attr queues = {
      .cap = {
          .max_send_wr = kBlocks, .max_recv_wr = kBlocks, .max_send_sge = 1, .max_recv_sge = 1}};
  struct rdma_cm_id* id = NULL;
  const int error = rdma_create_ep(&id, address, NULL, &queues) ? errno : 0;
  rdma_freeaddrinfo(address);
  if (error != 0) return fail("open", strerror(error));

  const int status = server ? transfer(id, send_blocks) : serve(id);
  rdma_destroy_ep(id);
  return status;
}
