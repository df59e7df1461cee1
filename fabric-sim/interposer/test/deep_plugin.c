/* A plugin that is linked with libibverbs, for late_loader to load with RTLD_DEEPBIND. */
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <string.h>

int allocate_pd(void) {
  struct ibv_device** devices = ibv_get_device_list(NULL);
  if (devices == NULL || devices[0] == NULL) return 1;
  struct ibv_context* context = ibv_open_device(devices[0]);
  if (context == NULL) return 1;
  puts(ibv_alloc_pd(context) != NULL ? "a PD" : strerror(errno));
  return 0;
}
