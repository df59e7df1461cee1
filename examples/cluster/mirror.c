/* A client keeps the same records on several servers, and survives the loss of any of them.
 *
 *   mirror               is a server, which has its records only in memory
 *   mirror ADDRESS...    is the client
 *
 * When a server is lost, the client goes on with the others, and tries to connect again. A server
 * that comes back has forgotten everything, so it is sent the records from the first.
 *
 * A completion shows only that the server's adapter has a record. So at the end the client reads
 * the server's own count, until that is full or the read fails. */
#include <errno.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { kRecords = 100, kMostServers = 8, kMostAttempts = 300, kPauseMicroseconds = 100000 };

static struct {
  int records[kRecords];
  int count; /* that a server has checked; a client reads it into its own */
} store;

/* What a server tells its client as it accepts. */
struct place {
  uint64_t address;
  uint32_t key;
};

struct link {
  const char* address; /* null in a server */
  struct rdma_cm_id* id;
  struct ibv_mr* mr;
  struct place count;
  int sent;
  int done;
  int attempts; /* to connect */
};

static int fail(const char* what, const char* why) {
  fprintf(stderr, "mirror: %s: %s\n", what, why);
  return 1;
}

static struct rdma_cm_id* open_id(const char* server) {
  struct rdma_addrinfo hints = {.ai_flags = server ? 0 : RAI_PASSIVE, .ai_port_space = RDMA_PS_TCP};
  struct rdma_addrinfo* address = NULL;
  if (rdma_getaddrinfo(server, "7471", &hints, &address)) return NULL;
  struct ibv_qp_init_attr queues = {
      .cap = {.max_send_wr = 1, .max_recv_wr = kRecords, .max_send_sge = 1, .max_recv_sge = 1}};
  struct rdma_cm_id* id = NULL;
  const int error = rdma_create_ep(&id, address, NULL, &queues);
  rdma_freeaddrinfo(address);
  return error ? NULL : id;
}

static void close_link(struct link* link) {
  if (link->id) rdma_destroy_qp(link->id);
  if (link->mr) rdma_dereg_mr(link->mr);
  if (link->id) rdma_destroy_ep(link->id);
  link->id = NULL;
  link->mr = NULL;
}

static int receive_records(struct link* link) {
  link->mr = rdma_reg_read(link->id, &store, sizeof store);
  if (link->mr == NULL) return fail("register", strerror(errno));
  for (int i = 0; i < kRecords; ++i) {
    if (rdma_post_recv(link->id, NULL, &store.records[i], sizeof(int), link->mr)) {
      return fail("post", strerror(errno));
    }
  }
  link->count.address = (uintptr_t)&store.count;
  link->count.key = link->mr->rkey;
  struct rdma_conn_param terms = {.private_data = &link->count,
                                  .private_data_len = sizeof link->count,
                                  .responder_resources = 1};
  if (rdma_accept(link->id, &terms)) return fail("accept", strerror(errno));
  for (int i = 0; i < kRecords; ++i) {
    struct ibv_wc wc;
    if (rdma_get_recv_comp(link->id, &wc) < 0) return fail("wait", strerror(errno));
    if (wc.status != IBV_WC_SUCCESS) return fail("receive", ibv_wc_status_str(wc.status));
    if (store.records[i] != i * i) return fail("receive", "a record is wrong");
  }
  printf("has all %d records\n", kRecords);
  store.count = kRecords;
  /* Stays until the client has read that, and hangs up. */
  struct rdma_cm_event* event = NULL;
  if (rdma_get_cm_event(link->id->channel, &event)) return fail("wait", strerror(errno));
  return rdma_ack_cm_event(event) != 0;
}

static int serve(void) {
  struct rdma_cm_id* listener = open_id(NULL);
  if (listener == NULL) return fail("open", strerror(errno));
  struct link link = {0};
  puts("starts with no records");
  const int status = rdma_listen(listener, 1) || rdma_get_request(listener, &link.id)
                         ? fail("listen", strerror(errno))
                         : receive_records(&link);
  close_link(&link);
  rdma_destroy_ep(listener);
  return status;
}

static void try_to_connect(struct link* link) {
  if (link->attempts++ != 0) usleep(kPauseMicroseconds);
  link->id = open_id(link->address);
  /* On iWARP, the answer to a read needs the right to write. */
  if (link->id) link->mr = rdma_reg_write(link->id, &store, sizeof store);
  if (link->mr == NULL || rdma_connect(link->id, NULL)) {
    close_link(link);
    return;
  }
  memcpy(&link->count, link->id->event->param.conn.private_data, sizeof link->count);
  if (link->attempts > 1) printf("reconnected to %s\n", link->address);
}

/* The next record, or when all are sent a read of the server's count. */
static int post_next(struct link* link) {
  if (link->sent < kRecords) {
    return rdma_post_send(link->id, NULL, &store.records[link->sent++], sizeof(int), link->mr,
                          IBV_SEND_SIGNALED);
  }
  usleep(kPauseMicroseconds / 10);
  return rdma_post_read(link->id, NULL, &store.count, sizeof store.count, link->mr,
                        IBV_SEND_SIGNALED, link->count.address, link->count.key);
}

static void take_a_step(struct link* link) {
  struct ibv_wc wc = {.status = IBV_WC_GENERAL_ERR};
  store.count = 0;
  if (post_next(link) == 0) rdma_get_send_comp(link->id, &wc);
  if (wc.status != IBV_WC_SUCCESS) {
    printf("lost %s: %s\n", link->address, ibv_wc_status_str(wc.status));
    close_link(link);
    link->sent = 0;
  } else if (store.count == kRecords) {
    printf("%s has all %d records\n", link->address, kRecords);
    rdma_disconnect(link->id);
    close_link(link);
    link->done = 1;
  }
}

static int store_on(int servers, char** addresses) {
  struct link links[kMostServers];
  for (int i = 0; i < servers; ++i) links[i] = (struct link){.address = addresses[i]};
  for (int i = 0; i < kRecords; ++i) store.records[i] = i * i;

  int status = 0;
  for (int busy = 1; busy;) {
    busy = 0;
    for (struct link* link = links; link != links + servers; ++link) {
      if (link->done || (!link->id && link->attempts == kMostAttempts)) continue;
      busy = 1;
      (link->id ? take_a_step : try_to_connect)(link);
    }
  }
  for (int i = 0; i < servers; ++i) {
    if (!links[i].done) status = fail(links[i].address, "gave up");
  }
  return status;
}

int main(int argc, char** argv) {
  if (argc - 1 > kMostServers) return fail("usage", "too many servers");
  return argc == 1 ? serve() : store_on(argc - 1, argv + 1);
}
