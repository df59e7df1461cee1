/* usage: one_sided [SERVER]
 *        one_sided --listen-and-exec TIMES
 *        one_sided --die-as UID -
 *
 * The server offers a region and then idles. Once the file `held` exists, the client writes to the
 * region, reads it back, and makes the file `answered`. The second form takes the server's port
 * anew in each of a series of programs. The third takes it, changes its user, and kills itself. */
#include <rdma/rdma_verbs.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct offer {
  uint64_t address;
  uint32_t key;
};

static char buffers[2][10000];

static void need(int truth, const char* what) {
  if (truth) return;
  perror(what);
  exit(1);
}

static struct rdma_cm_id* endpoint(const char* server) {
  const struct rdma_addrinfo hints = {.ai_flags = server == NULL ? RAI_PASSIVE : 0,
                                      .ai_port_space = RDMA_PS_TCP};
  struct rdma_addrinfo* address = NULL;
  struct ibv_qp_init_attr shape = {.cap = {2, 2, 1, 1}, .sq_sig_all = 1};
  struct rdma_cm_id* id = NULL;
  need(rdma_getaddrinfo(server, "7472", &hints, &address) == 0, "rdma_getaddrinfo");
  need(rdma_create_ep(&id, address, NULL, &shape) == 0, "rdma_create_ep");
  need(server != NULL || rdma_listen(id, 1) == 0, "rdma_listen");
  return id;
}

static void await_file(const char* name) {
  while (access(name, F_OK) != 0) usleep(1000);
}

static void idle(void) { await_file("answered"); }

static void serve(void) {
  struct rdma_cm_id* id = NULL;
  need(rdma_get_request(endpoint(NULL), &id) == 0, "rdma_get_request");
  const int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
  const struct ibv_mr* region = ibv_reg_mr(id->pd, buffers, sizeof buffers, access);
  const struct offer offer = {(uintptr_t)buffers, region->rkey};
  struct rdma_conn_param terms = {&offer, sizeof offer, .responder_resources = 1};
  need(rdma_accept(id, &terms) == 0, "rdma_accept");
  idle();
}

static void complete(struct rdma_cm_id* id, int posted) {
  struct ibv_wc wc;
  need(posted == 0 && rdma_get_send_comp(id, &wc) == 1 && wc.status == IBV_WC_SUCCESS, "transfer");
}

static void use(const char* server) {
  struct rdma_cm_id* id = endpoint(server);
  struct ibv_mr* region = rdma_reg_msgs(id, buffers, sizeof buffers);
  struct offer offer;
  need(rdma_connect(id, NULL) == 0, "rdma_connect");
  memcpy(&offer, id->event->param.conn.private_data, sizeof offer);
  await_file("held");
  const size_t size = sizeof buffers[0];
  memset(buffers[0], 'w', size);
  complete(id, rdma_post_write(id, NULL, buffers[0], size, region, 0, offer.address, offer.key));
  complete(id, rdma_post_read(id, NULL, buffers[1], size, region, 0, offer.address, offer.key));
  if (memcmp(buffers[0], buffers[1], size) == 0) puts("read back what was written");
  need(fopen("answered", "w") != NULL, "answered");
}

int main(int argc, char** argv) {
  if (argc == 4) {
    endpoint(NULL);
    need(setuid(atoi(argv[2])) == 0, "setuid");
    raise(SIGKILL);
  } else if (argc == 3) {
    char left[16];
    endpoint(NULL);
    snprintf(left, sizeof left, "%d", atoi(argv[2]) - 1);
    need(strcmp(left, "0") == 0 || execl(argv[0], argv[0], argv[1], left, NULL) == 0, "execl");
  } else if (argc == 2) {
    use(argv[1]);
  } else {
    serve();
  }
  return 0;
}
