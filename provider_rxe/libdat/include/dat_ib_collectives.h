/* MPI's collective operations, done by the fabric. Include dat_ib_extensions.h, not this part of
 * it. */
#pragma once

#include "udat.h"

/* The provider attributes. */
#define DAT_IB_COLL_ALLGATHER "DAT_COLL_ALLGATHER"
#define DAT_IB_COLL_ALLGATHERV "DAT_COLL_ALLGATHERV"
#define DAT_IB_COLL_ALLREDUCE "DAT_COLL_ALLREDUCE"
#define DAT_IB_COLL_ALLTOALL "DAT_COLL_ALLTOALL"
#define DAT_IB_COLL_ALLTOALLV "DAT_COLL_ALLTOALLV"
#define DAT_IB_COLL_BARRIER "DAT_COLL_BARRIER"
#define DAT_IB_COLL_BROADCAST "DAT_COLL_BROADCAST"
#define DAT_IB_COLL_GATHER "DAT_COLL_GATHER"
#define DAT_IB_COLL_GATHERV "DAT_COLL_GATHERV"
#define DAT_IB_COLL_READ_CLOCK "DAT_COLL_READ_CLOCK"
#define DAT_IB_COLL_REDUCE "DAT_COLL_REDUCE"
#define DAT_IB_COLL_REDUCE_SCATTER "DAT_COLL_REDUCE_SCATTER"
#define DAT_IB_COLL_SCAN "DAT_COLL_SCAN"
#define DAT_IB_COLL_SCATTER "DAT_COLL_SCATTER"
#define DAT_IB_COLL_SCATTERV "DAT_COLL_SCATTERV"
#define DAT_IB_COLL_SET_CLOCK "DAT_COLL_SET_CLOCK"

/* ---- Groups. Each process makes a member, sends it to the others, and then makes the group. ----
 */

typedef void* DAT_IB_COLLECTIVE_MEMBER;
typedef DAT_HANDLE DAT_IB_COLLECTIVE_HANDLE; /* of a group */
typedef unsigned DAT_IB_COLLECTIVE_ID;
typedef unsigned DAT_IB_COLLECTIVE_RANK;

/* How a group's ranks lie on this node (local) and among the nodes (external). */
typedef struct dat_ib_collective_group {
  int local_size;
  int local_rank;
  int* local_ranks;
  int external_size;
  int external_rank;
  int* external_ranks;
  int* intranode_table;
  int* internode_table;
  int is_comm_world;
} DAT_IB_COLLECTIVE_GROUP;

/* Comes with DAT_IB_COLLECTIVE_EVENT: the group, and the context that the call was given. */
typedef struct dat_ib_collective_event_data {
  DAT_HANDLE handle;
  DAT_CONTEXT context;
} DAT_IB_COLLECTIVE_EVENT_DATA;

#define dat_ib_collective_create_member(ia, progress, member, size)                            \
  dat_extension_op((DAT_IA_HANDLE)(ia), DAT_IB_COLLECTIVE_CREATE_MEMBER_OP, (void*)(progress), \
                   (DAT_IB_COLLECTIVE_MEMBER*)(member), (DAT_UINT32*)(size))
#define dat_ib_collective_free_member(ia, member)                         \
  dat_extension_op((DAT_IA_HANDLE)(ia), DAT_IB_COLLECTIVE_FREE_MEMBER_OP, \
                   (DAT_IB_COLLECTIVE_MEMBER)(member))
#define dat_ib_collective_create_group(members, count, self, id, layout, evd, pz, context) \
  dat_extension_op((DAT_EVD_HANDLE)(evd), DAT_IB_COLLECTIVE_CREATE_GROUP_OP,               \
                   (DAT_IB_COLLECTIVE_MEMBER*)(members), (DAT_COUNT)(count),               \
                   (DAT_IB_COLLECTIVE_RANK)(self), (DAT_IB_COLLECTIVE_ID)(id),             \
                   (DAT_IB_COLLECTIVE_GROUP*)(layout), (DAT_PZ_HANDLE)(pz),                \
                   (DAT_CONTEXT)(context))
#define dat_ib_collective_free_group(group) \
  dat_extension_op((DAT_IB_COLLECTIVE_HANDLE)(group), DAT_IB_COLLECTIVE_FREE_GROUP_OP)
#define dat_ib_collective_set_clock(group, time, context)                             \
  dat_extension_op((DAT_IB_COLLECTIVE_HANDLE)(group), DAT_IB_COLLECTIVE_SET_CLOCK_OP, \
                   (DAT_UINT64)(time), (DAT_CONTEXT)(context))
#define dat_ib_collective_read_clock(group, time)                                      \
  dat_extension_op((DAT_IB_COLLECTIVE_HANDLE)(group), DAT_IB_COLLECTIVE_READ_CLOCK_OP, \
                   (DAT_UINT64*)(time))

/* ---- Moving data. A name that ends in v takes a size and an offset for each rank. ---- */

#define dat_ib_collective_barrier(group, context, flags)                            \
  dat_extension_op((DAT_IB_COLLECTIVE_HANDLE)(group), DAT_IB_COLLECTIVE_BARRIER_OP, \
                   (DAT_CONTEXT)(context), (DAT_COMPLETION_FLAGS)(flags))
#define dat_ib_collective_broadcast(group, buffer, size, root, context, flags)             \
  dat_extension_op((DAT_IB_COLLECTIVE_HANDLE)(group), DAT_IB_COLLECTIVE_BROADCAST_OP,      \
                   (DAT_PVOID)(buffer), (DAT_COUNT)(size), (DAT_IB_COLLECTIVE_RANK)(root), \
                   (DAT_CONTEXT)(context), (DAT_COMPLETION_FLAGS)(flags))
#define dat_ib_collective_scatter(group, send, send_size, recv, recv_size, root, context, flags)   \
  dat_extension_op((DAT_IB_COLLECTIVE_HANDLE)(group), DAT_IB_COLLECTIVE_SCATTER_OP,                \
                   (DAT_PVOID)(send), (DAT_COUNT)(send_size), (DAT_PVOID)(recv),                   \
                   (DAT_COUNT)(recv_size), (DAT_IB_COLLECTIVE_RANK)(root), (DAT_CONTEXT)(context), \
                   (DAT_COMPLETION_FLAGS)(flags))
#define dat_ib_collective_scatterv(group, send, send_sizes, send_offsets, recv, recv_size, root, \
                                   context, flags)                                               \
  dat_extension_op((DAT_IB_COLLECTIVE_HANDLE)(group), DAT_IB_COLLECTIVE_SCATTERV_OP,             \
                   (DAT_PVOID)(send), (DAT_COUNT*)(send_sizes), (DAT_COUNT*)(send_offsets),      \
                   (DAT_PVOID)(recv), (DAT_COUNT)(recv_size), (DAT_IB_COLLECTIVE_RANK)(root),    \
                   (DAT_CONTEXT)(context), (DAT_COMPLETION_FLAGS)(flags))
#define dat_ib_collective_gather(group, send, send_size, recv, recv_size, root, context, flags)    \
  dat_extension_op((DAT_IB_COLLECTIVE_HANDLE)(group), DAT_IB_COLLECTIVE_GATHER_OP,                 \
                   (DAT_PVOID)(send), (DAT_COUNT)(send_size), (DAT_PVOID)(recv),                   \
                   (DAT_COUNT)(recv_size), (DAT_IB_COLLECTIVE_RANK)(root), (DAT_CONTEXT)(context), \
                   (DAT_COMPLETION_FLAGS)(flags))
#define dat_ib_collective_gatherv(group, send, send_size, recv, recv_sizes, recv_offsets, root, \
                                  context, flags)                                               \
  dat_extension_op((DAT_IB_COLLECTIVE_HANDLE)(group), DAT_IB_COLLECTIVE_GATHERV_OP,             \
                   (DAT_PVOID)(send), (DAT_COUNT)(send_size), (DAT_PVOID)(recv),                \
                   (DAT_COUNT*)(recv_sizes), (DAT_COUNT*)(recv_offsets),                        \
                   (DAT_IB_COLLECTIVE_RANK)(root), (DAT_CONTEXT)(context),                      \
                   (DAT_COMPLETION_FLAGS)(flags))
#define dat_ib_collective_allgather(group, send, send_size, recv, recv_size, context, flags) \
  dat_extension_op((DAT_IB_COLLECTIVE_HANDLE)(group), DAT_IB_COLLECTIVE_ALLGATHER_OP,        \
                   (DAT_PVOID)(send), (DAT_COUNT)(send_size), (DAT_PVOID)(recv),             \
                   (DAT_COUNT)(recv_size), (DAT_CONTEXT)(context), (DAT_COMPLETION_FLAGS)(flags))
#define dat_ib_collective_allgatherv(group, send, send_size, recv, recv_sizes, recv_offsets,     \
                                     context, flags)                                             \
  dat_extension_op((DAT_IB_COLLECTIVE_HANDLE)(group), DAT_IB_COLLECTIVE_ALLGATHERV_OP,           \
                   (DAT_PVOID)(send), (DAT_COUNT)(send_size), (DAT_PVOID)(recv),                 \
                   (DAT_COUNT*)(recv_sizes), (DAT_COUNT*)(recv_offsets), (DAT_CONTEXT)(context), \
                   (DAT_COMPLETION_FLAGS)(flags))
#define dat_ib_collective_alltoall(group, send, send_size, recv, recv_size, context, flags) \
  dat_extension_op((DAT_IB_COLLECTIVE_HANDLE)(group), DAT_IB_COLLECTIVE_ALLTOALL_OP,        \
                   (DAT_PVOID)(send), (DAT_COUNT)(send_size), (DAT_PVOID)(recv),            \
                   (DAT_COUNT)(recv_size), (DAT_CONTEXT)(context), (DAT_COMPLETION_FLAGS)(flags))
#define dat_ib_collective_alltoallv(group, send, send_sizes, send_offsets, recv, recv_sizes, \
                                    recv_offsets, context, flags)                            \
  dat_extension_op((DAT_IB_COLLECTIVE_HANDLE)(group), DAT_IB_COLLECTIVE_ALLTOALLV_OP,        \
                   (DAT_PVOID)(send), (DAT_COUNT*)(send_sizes), (DAT_COUNT*)(send_offsets),  \
                   (DAT_PVOID)(recv), (DAT_COUNT*)(recv_sizes), (DAT_COUNT*)(recv_offsets),  \
                   (DAT_CONTEXT)(context), (DAT_COMPLETION_FLAGS)(flags))

/* ---- Reductions ---- */

typedef enum dat_ib_collective_data_type {
  DAT_IB_COLLECTIVE_TYPE_INT8,
  DAT_IB_COLLECTIVE_TYPE_UINT8,
  DAT_IB_COLLECTIVE_TYPE_INT16,
  DAT_IB_COLLECTIVE_TYPE_UINT16,
  DAT_IB_COLLECTIVE_TYPE_INT32,
  DAT_IB_COLLECTIVE_TYPE_UINT32,
  DAT_IB_COLLECTIVE_TYPE_INT64,
  DAT_IB_COLLECTIVE_TYPE_UINT64,
  DAT_IB_COLLECTIVE_TYPE_FLOAT,
  DAT_IB_COLLECTIVE_TYPE_DOUBLE,
  DAT_IB_COLLECTIVE_TYPE_LONG_DOUBLE,

  /* A value and its index, for MAXLOC and MINLOC. */
  DAT_IB_COLLECTIVE_TYPE_SHORT_INT,
  DAT_IB_COLLECTIVE_TYPE_2INT,
  DAT_IB_COLLECTIVE_TYPE_FLOAT_INT,
  DAT_IB_COLLECTIVE_TYPE_LONG_INT,
  DAT_IB_COLLECTIVE_TYPE_DOUBLE_INT,
} DAT_IB_COLLECTIVE_DATA_TYPE;

typedef enum dat_ib_collective_reduce_data_op {
  DAT_IB_COLLECTIVE_REDUCE_OP_MAX,
  DAT_IB_COLLECTIVE_REDUCE_OP_MIN,
  DAT_IB_COLLECTIVE_REDUCE_OP_SUM,
  DAT_IB_COLLECTIVE_REDUCE_OP_PROD,
  DAT_IB_COLLECTIVE_REDUCE_OP_LAND,
  DAT_IB_COLLECTIVE_REDUCE_OP_BAND,
  DAT_IB_COLLECTIVE_REDUCE_OP_LOR,
  DAT_IB_COLLECTIVE_REDUCE_OP_BOR,
  DAT_IB_COLLECTIVE_REDUCE_OP_LXOR,
  DAT_IB_COLLECTIVE_REDUCE_OP_BXOR,
  DAT_IB_COLLECTIVE_REDUCE_OP_MAXLOC,
  DAT_IB_COLLECTIVE_REDUCE_OP_MINLOC,
} DAT_IB_COLLECTIVE_REDUCE_DATA_OP;

#define dat_ib_collective_reduce(group, send, send_size, recv, recv_size, operation, type, root, \
                                 context, flags)                                                 \
  dat_extension_op((DAT_IB_COLLECTIVE_HANDLE)(group), DAT_IB_COLLECTIVE_REDUCE_OP,               \
                   (DAT_PVOID)(send), (DAT_COUNT)(send_size), (DAT_PVOID)(recv),                 \
                   (DAT_COUNT)(recv_size), (DAT_IB_COLLECTIVE_REDUCE_DATA_OP)(operation),        \
                   (DAT_IB_COLLECTIVE_DATA_TYPE)(type), (DAT_IB_COLLECTIVE_RANK)(root),          \
                   (DAT_CONTEXT)(context), (DAT_COMPLETION_FLAGS)(flags))
#define dat_ib_collective_allreduce(group, send, send_size, recv, recv_size, operation, type, \
                                    context, flags)                                           \
  dat_extension_op((DAT_IB_COLLECTIVE_HANDLE)(group), DAT_IB_COLLECTIVE_ALLREDUCE_OP,         \
                   (DAT_PVOID)(send), (DAT_COUNT)(send_size), (DAT_PVOID)(recv),              \
                   (DAT_COUNT)(recv_size), (DAT_IB_COLLECTIVE_REDUCE_DATA_OP)(operation),     \
                   (DAT_IB_COLLECTIVE_DATA_TYPE)(type), (DAT_CONTEXT)(context),               \
                   (DAT_COMPLETION_FLAGS)(flags))
#define dat_ib_collective_reduce_scatter(group, send, send_size, recv, recv_sizes, operation, \
                                         type, context, flags)                                \
  dat_extension_op((DAT_IB_COLLECTIVE_HANDLE)(group), DAT_IB_COLLECTIVE_REDUCE_SCATTER_OP,    \
                   (DAT_PVOID)(send), (DAT_COUNT)(send_size), (DAT_PVOID)(recv),              \
                   (DAT_COUNT*)(recv_sizes), (DAT_IB_COLLECTIVE_REDUCE_DATA_OP)(operation),   \
                   (DAT_IB_COLLECTIVE_DATA_TYPE)(type), (DAT_CONTEXT)(context),               \
                   (DAT_COMPLETION_FLAGS)(flags))
#define dat_ib_collective_scan(group, send, send_size, recv, recv_size, operation, type, context, \
                               flags)                                                             \
  dat_extension_op((DAT_IB_COLLECTIVE_HANDLE)(group), DAT_IB_COLLECTIVE_SCAN_OP,                  \
                   (DAT_PVOID)(send), (DAT_COUNT)(send_size), (DAT_PVOID)(recv),                  \
                   (DAT_COUNT)(recv_size), (DAT_IB_COLLECTIVE_REDUCE_DATA_OP)(operation),         \
                   (DAT_IB_COLLECTIVE_DATA_TYPE)(type), (DAT_CONTEXT)(context),                   \
                   (DAT_COMPLETION_FLAGS)(flags))
