/* usage: echo [SERVER]
 *
 * A small program of the usual kind, which the tests build with sanitizers and as a plug-in, and
 * run under debuggers. The client sends, the server answers, and both sleep until data comes. */
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kRounds = 20, kSize = 10000 };

static void need(int truth, const char* what) {
  if (truth) return;
  perror(what);
  exit(1);
}

static struct rdma_cm_id* open_endpoint(const char* server, struct rdma_cm_id** listener) {
  const struct rdma_addrinfo hints = {.ai_flags = server == NULL ? RAI_PASSIVE : 0,
                                      .ai_port_space = RDMA_PS_TCP};
  struct rdma_addrinfo* address = NULL;
  need(rdma_getaddrinfo(server, "7471", &hints, &address) == 0, "rdma_getaddrinfo");
  struct ibv_qp_init_attr shape = {.cap = {2, 2, 1, 1}, .sq_sig_all = 1};
  struct rdma_cm_id* id = NULL;
  need(rdma_create_ep(&id, address, NULL, &shape) == 0, "rdma_create_ep");
  rdma_freeaddrinfo(address);
  if (server != NULL) return id;
  *listener = id;
  need(rdma_listen(*listener, 1) == 0 && rdma_get_request(*listener, &id) == 0, "listening");
  return id;
}

static void send_round(struct rdma_cm_id* id, struct ibv_mr* out, int round) {
  struct ibv_wc wc;
  memset(out->addr, round, kSize);
  need(rdma_post_send(id, NULL, out->addr, kSize, out, 0) == 0, "rdma_post_send");
  need(rdma_get_send_comp(id, &wc) == 1 && wc.status == IBV_WC_SUCCESS, "sending");
}

static void receive_round(struct rdma_cm_id* id, struct ibv_mr* in, int round) {
  struct ibv_wc wc;
  need(rdma_get_recv_comp(id, &wc) == 1 && wc.status == IBV_WC_SUCCESS, "receiving");
  for (int i = 0; i < kSize; ++i) need(((char*)in->addr)[i] == round, "checking the data");
  need(rdma_post_recv(id, NULL, in->addr, kSize, in) == 0, "rdma_post_recv");
}

__attribute__((visibility("default"))) int main(int argc, char** argv) {
  const char* server = argc > 1 ? argv[1] : NULL;
  struct rdma_cm_id* listener = NULL;
  struct rdma_cm_id* id = open_endpoint(server, &listener);
  char* buffers = malloc(2 * kSize);
  struct ibv_mr* in = rdma_reg_msgs(id, buffers, kSize);
  struct ibv_mr* out = rdma_reg_msgs(id, buffers + kSize, kSize);
  need(in != NULL && out != NULL, "rdma_reg_msgs");
  need(rdma_post_recv(id, NULL, in->addr, kSize, in) == 0, "rdma_post_recv");
  need((server != NULL ? rdma_connect(id, NULL) : rdma_accept(id, NULL)) == 0, "connecting");

  for (int round = 1; round <= kRounds; ++round) {
    if (server != NULL) send_round(id, out, round);
    receive_round(id, in, round);
    if (server == NULL) send_round(id, out, round);
  }
  printf("%d rounds\n", kRounds);

  rdma_disconnect(id);
  rdma_dereg_mr(in);
  rdma_dereg_mr(out);
  rdma_destroy_ep(id);
  if (listener != NULL) rdma_destroy_ep(listener);
  free(buffers);
  return 0;
}
