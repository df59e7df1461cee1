// What `fabric-sim doctor` runs on each back end: resolves its address and makes a queue pair.

#include <rdma/rdma_cma.h>

#include <cstdio>
#include <cstdlib>

int main() {
  const char* address = std::getenv("FABRIC_ADDR");
  if (address == nullptr) {
    std::fputs("This is part of `fabric-sim doctor`.\n", stderr);
    return EXIT_FAILURE;
  }
  const rdma_addrinfo hints{.ai_port_space = RDMA_PS_TCP};
  rdma_addrinfo* route = nullptr;
  if (::rdma_getaddrinfo(address, "1", &hints, &route) != 0) {
    std::perror("rdma_getaddrinfo");
    return EXIT_FAILURE;
  }
  ibv_qp_init_attr queues{.cap = {.max_send_wr = 1, .max_recv_wr = 1}, .qp_type = IBV_QPT_RC};
  rdma_cm_id* id = nullptr;
  const bool made = ::rdma_create_ep(&id, route, nullptr, &queues) == 0;
  if (made) {
    ::rdma_destroy_ep(id);
  } else {
    std::perror("rdma_create_ep");
  }
  ::rdma_freeaddrinfo(route);
  return made ? EXIT_SUCCESS : EXIT_FAILURE;
}
