/* A client keeps the same records on several servers, and survives the loss of any of them.
 *
 *   mirror               is a server, which has its records only in memory
 *   mirror ADDRESS...    is the client
 *
 * When a server is lost, the client goes on with the others, and tries to connect again. A server
 * that comes back has forgotten everything, so it is sent the records from the first. */
#include <errno.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { kRecords = 100, kMostServers = 8, kMostAttempts = 300, kPauseMicroseconds = 100000 };

static int records[kRecords];

struct link {
  const char* address; /* null in a server */
  struct rdma_cm_id* id;
  struct ibv_mr* mr;
  int stored;   /* how many records the server has */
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
  link->mr = rdma_reg_msgs(link->id, records, sizeof records);
  if (link->mr == NULL) return fail("register", strerror(errno));
  for (int i = 0; i < kRecords; ++i) {
    if (rdma_post_recv(link->id, NULL, &records[i], sizeof records[i], link->mr)) {
      return fail("post", strerror(errno));
    }
  }
  if (rdma_accept(link->id, NULL)) return fail("accept", strerror(errno));
  for (int i = 0; i < kRecords; ++i) {
    struct ibv_wc wc;
    if (rdma_get_recv_comp(link->id, &wc) < 0) return fail("wait", strerror(errno));
    if (wc.status != IBV_WC_SUCCESS) return fail("receive", ibv_wc_status_str(wc.status));
    if (records[i] != i * i) return fail("receive", "a record is wrong");
  }
  printf("has all %d records\n", kRecords);
  /* Stays until the client hangs up, in case it has to send a record again. */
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
  if (link->id) link->mr = rdma_reg_msgs(link->id, records, sizeof records);
  if (link->mr == NULL || rdma_connect(link->id, NULL)) {
    close_link(link);
  } else if (link->attempts > 1) {
    printf("reconnected to %s\n", link->address);
  }
}

static void send_record(struct link* link) {
  struct ibv_wc wc = {.status = IBV_WC_GENERAL_ERR};
  int* record = &records[link->stored];
  if (!rdma_post_send(link->id, NULL, record, sizeof *record, link->mr, IBV_SEND_SIGNALED)) {
    rdma_get_send_comp(link->id, &wc);
  }
  if (wc.status != IBV_WC_SUCCESS) {
    printf("lost %s: %s\n", link->address, ibv_wc_status_str(wc.status));
    close_link(link);
    link->stored = 0;
  } else if (++link->stored == kRecords) {
    printf("%s has all %d records\n", link->address, kRecords);
    rdma_disconnect(link->id);
    close_link(link);
  }
}

static int store_on(int servers, char** addresses) {
  struct link links[kMostServers];
  for (int i = 0; i < servers; ++i) links[i] = (struct link){.address = addresses[i]};
  for (int i = 0; i < kRecords; ++i) records[i] = i * i;

  int status = 0;
  for (int busy = 1; busy;) {
    busy = 0;
    for (struct link* link = links; link != links + servers; ++link) {
      if (link->stored == kRecords || (!link->id && link->attempts == kMostAttempts)) continue;
      busy = 1;
      (link->id ? send_record : try_to_connect)(link);
    }
  }
  for (int i = 0; i < servers; ++i) {
    if (links[i].stored != kRecords) status = fail(links[i].address, "gave up");
  }
  return status;
}

int main(int argc, char** argv) {
  if (argc - 1 > kMostServers) return fail("usage", "too many servers");
  return argc == 1 ? serve() : store_on(argc - 1, argv + 1);
}
