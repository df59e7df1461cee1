/* For the examples of --check: two connected RC queue pairs in one process. Whatever fails here
 * ends the program with status 1.
 *
 * Each example exits with 0 in spite of its bug. Its opening comment names the finding, and a
 * comment such as "here: posted" stands on each line that the finding points at. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <string.h>

#define NEED(condition) ((condition) ? (void)0 : give_up(#condition, __FILE__, __LINE__))
_Noreturn void give_up(const char* condition, const char* file, int line);

#ifdef CORRECTED
static const bool corrected = true;
#else
static const bool corrected = false;
#endif

enum { kSize = 4096, kSlots = 16 };

/* Zero gives enough of each. */
struct wishes {
  int cq_entries;
  uint8_t responder_depth;
  struct ibv_srq* srq; /* for the responder */
};

struct pair {
  struct ibv_qp *requester, *responder; /* extended ones */
  struct ibv_cq *requests, *receives;   /* the CQ of each, extended too, and with a channel */
};

struct ibv_pd* the_pd(void);
struct pair connect_pair(struct wishes wishes);

/* With every right. */
struct ibv_mr* region_at(void* bytes, size_t size);
/* On fresh pages, filled with the byte. */
struct ibv_mr* new_region(size_t size, int fill);

/* A request for the whole of the local region. It lasts until the thread asks for another.
 * `remote` is null for a send. */
struct ibv_send_wr* request(enum ibv_wr_opcode opcode, const struct ibv_mr* local,
                            const struct ibv_mr* remote, unsigned flags);
struct ibv_recv_wr* receive(const struct ibv_mr* local);
extern _Thread_local struct ibv_send_wr* bad_request;
extern _Thread_local struct ibv_recv_wr* bad_receive;

/* Polls until there is a completion. The second needs it to be a success. */
struct ibv_wc next_completion(struct ibv_cq* cq);
void await(struct ibv_cq* cq);
