/* A DAT 2.0 program that uses the IB extension, and calls that OFA's registry does not export. */
#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_registry.h>
#include <dat2/udat.h>
#include <stdlib.h>

#define MUST(call) must(call, #call)

static void must(DAT_RETURN status, const char* call) {
  const char* type = "an unknown error";
  if (status == DAT_SUCCESS) return;
  dat_strerror(status, &type, NULL);
  fprintf(stderr, "%s gave %s\n", call, type);
  exit(1);
}

int main(void) {
  char name[] = "fabric";
  DAT_HANDLE ia = NULL, errors = NULL, cno = NULL, requests = NULL, csp = NULL;
  DAT_UINT64 counters[DCNT_IA_ALL_COUNTERS];
  DAT_COMM comm = {AF_INET, SOCK_STREAM, 0};
  DAT_HA_RELATIONSHIP related = DAT_HA_UNKNOWN;
  DAT_IA_ATTR adapter;
  DAT_CSP_PARAM listener;
  DAT_FD fd = -1;
  struct sockaddr_in address;

  MUST(dat_ia_open(name, 8, &errors, &ia));
  MUST(dat_ia_query(ia, NULL, DAT_IA_FIELD_ALL, &adapter, DAT_PROVIDER_FIELD_NONE, NULL));
  address = *(struct sockaddr_in*)adapter.ia_address_ptr;
  address.sin_port = htons(7471);

  MUST(dat_cno_fd_create(ia, &fd, &cno));
  MUST(dat_evd_create(ia, 1, cno, DAT_EVD_CR_FLAG, &requests));
  MUST(dat_csp_create(ia, &comm, (DAT_IA_ADDRESS_PTR)&address, requests, &csp));
  MUST(dat_csp_query(csp, DAT_CSP_FIELD_ALL, &listener));
  MUST(dat_ib_query_counters(ia, DCNT_IA_ALL_COUNTERS, counters, 0));
  MUST(dat_registry_providers_related(name, name, &related));

  MUST(dat_csp_free(csp));
  MUST(dat_evd_free(requests));
  MUST(dat_cno_free(cno));
  MUST(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG));
  return !(fd >= 0 && listener.ia_handle == ia && counters[DCNT_IA_EVD_CREATE] == 1 &&
           related == DAT_HA_FALSE);
}
