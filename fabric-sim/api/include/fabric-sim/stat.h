/* Snapshots of a live run, as `fabric-sim stat` shows them. Errors are as in <fabric-sim/api.h>.
 *
 * A source is a named list of records of one size. A later version may add members to the end of a
 * record, so step through a buffer by the size that fabric_sim_stat() reports. */
#ifndef FABRIC_SIM_STAT_H
#define FABRIC_SIM_STAT_H

#include <fabric-sim/api.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Takes a snapshot of a source, from every process of the run. Each process's part is of one
 * instant. Sets *count and *record_size, and copies the records only if all of them fit; if not,
 * returns -ERANGE and leaves the buffer alone. The buffer may be NULL if its size is zero.
 *
 *   -ENOENT     no such source
 *   -ETIMEDOUT  a process did not answer, as a paused one cannot; nothing is copied */
int fabric_sim_stat(const char* source, void* buffer, size_t size, size_t* count,
                    size_t* record_size);

enum fabric_sim_type {
  FABRIC_SIM_NUMBER, /* uint64_t */
  FABRIC_SIM_HEX,    /* uint64_t, shown in hexadecimal */
  FABRIC_SIM_TEXT    /* char[size], ended by a zero unless it is full */
};

struct fabric_sim_field {
  const char* name;
  enum fabric_sim_type type;
  size_t offset;
  size_t size;
};

struct fabric_sim_source {
  const char* name; /* up to 31 letters, digits, - and _; field names likewise */
  size_t record_size;
  const struct fabric_sim_field* fields;
  size_t field_count;
  /* Returns how many records there are, and writes them if there is room for that many. It runs
   * on a thread of the library, and must not call the functions of this header. */
  size_t (*snapshot)(void* context, void* records, size_t room);
  void* context;
};

/* Offers a source of this process's own. The description is copied. -EEXIST if the name is taken.
 * The child of a fork starts with none. */
int fabric_sim_source_register(const struct fabric_sim_source* source);

/* Once this returns, the source's function is not running, and is not called again. */
int fabric_sim_source_deregister(const char* name);

/* The built-in sources. */

struct fabric_sim_stat_source { /* "sources" */
  char name[32];
  uint64_t records, record_size;
};

struct fabric_sim_stat_counters { /* "counters": for each node, on sim */
  uint64_t node, packets_sent, bytes_sent, packets_received, bytes_received, dropped, resent;
};

struct fabric_sim_stat_rule { /* "rules": those that are live */
  uint64_t id, matched, fired;
  char rule[1008];
};

struct fabric_sim_stat_connection { /* "connections": for each end */
  uint64_t node, pid, conn, peer_node, qp_num;
  char side[8], state[8];
};

struct fabric_sim_stat_qp { /* "qps" */
  uint64_t node, pid, qp_num, conn;
  char type[8], state[8];
  uint64_t sends, receives; /* posted to complete, and not yet reaped; zero after an error */
  uint64_t send_cq, recv_cq, srq;
};

struct fabric_sim_stat_cq { /* "cqs" */
  uint64_t node, pid, handle, length, channel, qps;
  uint64_t held; /* completions that a rule keeps back */
  uint64_t overrun;
};

struct fabric_sim_stat_mr { /* "mrs" */
  uint64_t node, pid, address, length, lkey, rkey, pd;
};

struct fabric_sim_stat_srq { /* "srqs" */
  uint64_t node, pid, handle, length, limit, qps;
};

struct fabric_sim_stat_evd { /* "evds" */
  uint64_t node, pid, handle, length, waiters;
  char streams[48];
};

struct fabric_sim_stat_wait { /* "waits": threads that are blocked */
  uint64_t node, pid, thread, object;
  char call[24], what[72];
};

struct fabric_sim_stat_objects { /* "objects": made and not yet freed */
  uint64_t node, pid, count;
  char kind[24];
};

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
