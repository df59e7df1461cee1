/* Makes calls that the device must refuse, for their causes. Exits with 0 if it refused all. */
#include <arpa/inet.h>
#include <rdma/rdma_cma.h>
#include <stdlib.h>

static void expect(int condition) {
  if (!condition) exit(1);
}

static struct rdma_cm_id* new_id(enum rdma_port_space space) {
  struct rdma_cm_id* id = NULL;
  expect(rdma_create_id(rdma_create_event_channel(), &id, NULL, space) == 0);
  return id;
}

static int set_option(struct rdma_cm_id* id, int name) {
  int on = 1;
  return rdma_set_option(id, RDMA_OPTION_ID, name, &on, sizeof on);
}

int main(void) {
  static _Alignas(8) char bytes[8];
  struct ibv_context* device = ibv_open_device(ibv_get_device_list(NULL)[0]);
  struct ibv_pd* domain = ibv_alloc_pd(device);
  struct ibv_port_attr port;
  expect(ibv_query_port(device, 0, &port) != 0);
  expect(!ibv_reg_mr(domain, bytes, sizeof bytes, 1 << 15));
  expect(!ibv_reg_mr_iova(domain, bytes, sizeof bytes, 1, 0));
  expect(!ibv_alloc_mw(domain, IBV_MW_TYPE_2 + 1));

  struct sockaddr_in any = {.sin_family = AF_INET};
  struct sockaddr_in group = {.sin_family = AF_INET, .sin_addr = {inet_addr("239.1.1.1")}};
  struct rdma_cm_id* listener = new_id(RDMA_PS_TCP);
  expect(rdma_bind_addr(listener, (struct sockaddr*)&any) == 0 && rdma_listen(listener, 1) == 0);
  expect(rdma_join_multicast(listener, (struct sockaddr*)&group, NULL) != 0);
  expect(set_option(listener, RDMA_OPTION_ID_REUSEADDR) != 0);
  expect(set_option(listener, RDMA_OPTION_ID_AFONLY) != 0);
  struct rdma_cm_id* datagrams = new_id(RDMA_PS_UDP);
  expect(set_option(datagrams, RDMA_OPTION_ID_ACK_TIMEOUT) != 0);
  expect(rdma_join_multicast(datagrams, (struct sockaddr*)&group, NULL) != 0);
  return 0;
}
