/* For the examples of --check: two connected DAT endpoints in one process, as in pair.h. */
#pragma once

#include <dat2/udat.h>

#include "pair.h"

struct dat_pair {
  DAT_IA_HANDLE ia;
  DAT_PZ_HANDLE zone;
  DAT_EP_HANDLE requester, responder;
  DAT_EVD_HANDLE requests, receives; /* the EVD for the transfers of each */
};

struct buffer {
  DAT_LMR_HANDLE region;
  char* bytes;
  DAT_LMR_TRIPLET local;
  DAT_RMR_TRIPLET remote;
};

static const DAT_DTO_COOKIE cookie = {.as_64 = 7};

struct dat_pair connect_endpoints(void);
struct buffer new_buffer(const struct dat_pair* pair, int fill);
DAT_EVENT next_dat_event(DAT_EVD_HANDLE evd);
