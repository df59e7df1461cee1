/* A program that links no RDMA library and loads one privately, as NCCL and most MPIs do. It prints
 * what its calls gave, so that a test can see whether the rules reached them. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dat/udat.h>
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void* found(void* address) {
  if (address != NULL) return address;
  fprintf(stderr, "%s\n", dlerror());
  exit(1);
}

#define BY_NAME(library, name) ((__typeof__(&(name)))found(dlsym(library, #name)))
#define BY_VERSION(library, name) \
  ((__typeof__(&(name)))found(dlvsym(library, #name, "IBVERBS_1.1")))

/* Leaves its context and PD behind. */
static int use_verbs(int flags) {
  void* verbs = found(dlopen("libibverbs.so.1", flags));
  struct ibv_device** devices = BY_VERSION(verbs, ibv_get_device_list)(NULL);
  if (devices == NULL || devices[0] == NULL) return 1;
  struct ibv_context* context = BY_VERSION(verbs, ibv_open_device)(devices[0]);
  puts(BY_VERSION(verbs, ibv_alloc_pd)(context) != NULL ? "dlvsym: a PD" : strerror(errno));
  puts(BY_NAME(verbs, ibv_alloc_pd)(context) != NULL ? "dlsym: a PD" : strerror(errno));
  return 0;
}

static int use_deep_plugin(const char* path) {
  void* plugin = found(dlopen(path, RTLD_LAZY | RTLD_DEEPBIND));
  return ((int (*)(void))found(dlsym(plugin, "allocate_pd")))();
}

/* Resolves its own address, has a receive flushed, and waits for an async event. */
static int use_cm(void) {
  void* cm = found(dlopen("librdmacm.so.1", RTLD_NOW | RTLD_LOCAL));
  void* verbs = found(dlopen("libibverbs.so.1", RTLD_NOW | RTLD_LOCAL));
  struct rdma_event_channel* channel = BY_NAME(cm, rdma_create_event_channel)();
  struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr = {inet_addr(getenv("FABRIC_ADDR"))}};
  struct rdma_cm_id* id = NULL;
  if (BY_NAME(cm, rdma_create_id)(channel, &id, NULL, RDMA_PS_TCP) != 0) return 1;
  while (id->verbs == NULL) {
    struct rdma_cm_event* event = NULL;
    if (BY_NAME(cm, rdma_resolve_addr)(id, NULL, (struct sockaddr*)&own, 60000) != 0 ||
        BY_NAME(cm, rdma_get_cm_event)(channel, &event) != 0) {
      return 1;
    }
    puts(BY_NAME(cm, rdma_event_str)(event->event));
    BY_NAME(cm, rdma_ack_cm_event)(event);
  }

  struct ibv_qp_init_attr init = {.cap = {1, 1, 1, 1}, .qp_type = IBV_QPT_RC};
  struct ibv_recv_wr receive = {0};
  struct ibv_recv_wr* refused = NULL;
  struct ibv_qp_attr error = {.qp_state = IBV_QPS_ERR};
  if (BY_NAME(cm, rdma_create_qp)(id, NULL, &init) != 0 ||
      ibv_post_recv(id->qp, &receive, &refused) != 0 ||
      BY_NAME(verbs, ibv_modify_qp)(id->qp, &error, IBV_QP_STATE) != 0) {
    return 1;
  }
  struct ibv_wc flush;
  struct ibv_async_event event;
  while (ibv_poll_cq(id->recv_cq, 1, &flush) == 0) usleep(1000);
  if (BY_NAME(verbs, ibv_get_async_event)(id->verbs, &event) != 0) return 1;
  puts(BY_NAME(verbs, ibv_event_type_str)(event.event_type));
  return 0;
}

/* Posts two software events, and takes what there is into a buffer of exactly 1.2's size. */
static int use_dat(const char* path) {
  void* dat = found(dlopen(path, RTLD_NOW | RTLD_LOCAL));
  DAT_EVD_HANDLE async = NULL;
  DAT_EVD_HANDLE evd = NULL;
  DAT_IA_HANDLE ia = NULL;
  char name[] = "fabric";
  if (BY_NAME(dat, dat_ia_openv)(name, 8, &async, &ia, 1, 2, DAT_THREADSAFE) != DAT_SUCCESS ||
      BY_NAME(dat, dat_evd_create)(ia, 8, NULL, DAT_EVD_SOFTWARE_FLAG, &evd) != DAT_SUCCESS) {
    return 1;
  }
  struct {
    DAT_EVENT event;
    char guard[128];
  } taken = {.event = {.event_number = DAT_SOFTWARE_EVENT}, .guard = "intact"};
  for (int i = 0; i < 2; ++i) {
    const DAT_RETURN result = BY_NAME(dat, dat_evd_post_se)(evd, &taken.event);
    puts(DAT_GET_TYPE(result) == DAT_QUEUE_FULL ? "full" : "posted");
  }
  while (BY_NAME(dat, dat_evd_dequeue)(evd, &taken.event) == DAT_SUCCESS) puts(taken.guard);
  return BY_NAME(dat, dat_ia_close)(ia, DAT_CLOSE_ABRUPT_FLAG) != DAT_SUCCESS;
}

/* The interposer is the first library after this program, and defines `listen`. */
static int look_next(void) {
  Dl_info info;
  if (dladdr(found(dlsym(RTLD_NEXT, "listen")), &info) == 0) return 1;
  puts(info.dli_fname);
  return 0;
}

int main(int argc, char** argv) {
  if (argc == 2 && strcmp(argv[1], "verbs") == 0) return use_verbs(RTLD_NOW | RTLD_LOCAL);
  if (argc == 2 && strcmp(argv[1], "deep") == 0) return use_verbs(RTLD_NOW | RTLD_DEEPBIND);
  if (argc == 3 && strcmp(argv[1], "deep") == 0) return use_deep_plugin(argv[2]);
  if (argc == 2 && strcmp(argv[1], "cm") == 0) return use_cm();
  if (argc == 2 && strcmp(argv[1], "next") == 0) return look_next();
  if (argc == 3 && strcmp(argv[1], "dat") == 0) return use_dat(argv[2]);
  fputs("usage: late_loader verbs | deep [PLUGIN] | cm | next | dat LIBRARY\n", stderr);
  return 2;
}
