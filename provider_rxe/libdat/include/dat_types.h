/* Handles, and the small types that several kinds of object share. */
#pragma once

#include "dat_error.h"

typedef enum dat_boolean { DAT_FALSE = 0, DAT_TRUE = 1 } DAT_BOOLEAN;

#define DAT_NAME_MAX_LENGTH 256 /* with the terminating zero */
typedef char* DAT_NAME_PTR;

typedef struct dat_named_attr {
  const char* name;
  const char* value;
} DAT_NAMED_ATTR;

typedef DAT_UINT32 DAT_TIMEOUT; /* microseconds */
#define DAT_TIMEOUT_INFINITE ((DAT_TIMEOUT)0xFFFFFFFF)

/* A count that the provider cannot tell. */
#define DAT_VALUE_UNKNOWN ((DAT_COUNT)(-2))

typedef DAT_UINT64 DAT_VADDR;
typedef DAT_UINT64 DAT_VLEN;

/* The length of a segment or of a message. */
#if DAT_VERSION_MAJOR >= 2
typedef DAT_UINT32 DAT_SEG_LENGTH;
#else
typedef DAT_VLEN DAT_SEG_LENGTH;
#endif

typedef DAT_SOCK_ADDR* DAT_IA_ADDRESS_PTR;
typedef DAT_UINT64 DAT_CONN_QUAL; /* names a service at an address */
typedef DAT_UINT64 DAT_PORT_QUAL; /* names one end of a connection */

/* The consumer's own value, which the provider stores and hands back unread. */
typedef union dat_context {
  DAT_PVOID as_ptr;
  DAT_UINT64 as_64;
  DAT_UVERYLONG as_index;
} DAT_CONTEXT;
typedef DAT_CONTEXT DAT_DTO_COOKIE;
typedef DAT_CONTEXT DAT_RMR_COOKIE;

typedef enum dat_qos {
  DAT_QOS_BEST_EFFORT = 0,
  DAT_QOS_HIGH_THROUGHPUT = 1 << 0,
  DAT_QOS_LOW_LATENCY = 1 << 1,
  DAT_QOS_ECONOMY = 1 << 2,
  DAT_QOS_PREMIUM = 1 << 3
} DAT_QOS;

typedef enum dat_close_flags {
  DAT_CLOSE_ABRUPT_FLAG = 0,
  DAT_CLOSE_GRACEFUL_FLAG = 1
} DAT_CLOSE_FLAGS;
#define DAT_CLOSE_DEFAULT DAT_CLOSE_ABRUPT_FLAG

typedef enum dat_completion_flags {
  DAT_COMPLETION_DEFAULT_FLAG = 0,
  DAT_COMPLETION_SUPPRESS_FLAG = 0x01,       /* no event unless the request fails */
  DAT_COMPLETION_SOLICITED_WAIT_FLAG = 0x02, /* the peer's receive wakes its waiter */
  DAT_COMPLETION_UNSIGNALLED_FLAG = 0x04,    /* the event is queued but wakes nobody */
  DAT_COMPLETION_BARRIER_FENCE_FLAG = 0x08,  /* start after earlier RDMA reads */
  DAT_COMPLETION_EVD_THRESHOLD_FLAG = 0x10,  /* EP attribute: the wait's threshold decides */
#if DAT_VERSION_MAJOR >= 2
  DAT_COMPLETION_LMR_INVALIDATE_FENCE_FLAG = 0x20 /* start after earlier invalidations */
#endif
} DAT_COMPLETION_FLAGS;

typedef DAT_PVOID DAT_HANDLE;
#define DAT_HANDLE_NULL ((DAT_HANDLE)NULL)

typedef DAT_HANDLE DAT_IA_HANDLE;  /* interface adapter */
typedef DAT_HANDLE DAT_EVD_HANDLE; /* event dispatcher */
typedef DAT_HANDLE DAT_CNO_HANDLE; /* consumer notification object */
typedef DAT_HANDLE DAT_PZ_HANDLE;  /* protection zone */
typedef DAT_HANDLE DAT_LMR_HANDLE; /* local memory region */
typedef DAT_HANDLE DAT_RMR_HANDLE; /* remote memory region */
typedef DAT_HANDLE DAT_EP_HANDLE;  /* endpoint */
typedef DAT_HANDLE DAT_SRQ_HANDLE; /* shared receive queue */
typedef DAT_HANDLE DAT_PSP_HANDLE; /* public service point */
typedef DAT_HANDLE DAT_RSP_HANDLE; /* reserved service point */
typedef DAT_HANDLE DAT_CR_HANDLE;  /* connection request */
#if DAT_VERSION_MAJOR >= 2
typedef DAT_HANDLE DAT_CSP_HANDLE; /* common service point */
#endif

typedef enum dat_handle_type {
  DAT_HANDLE_TYPE_CR = 0,
  DAT_HANDLE_TYPE_EP,
  DAT_HANDLE_TYPE_EVD,
  DAT_HANDLE_TYPE_IA,
  DAT_HANDLE_TYPE_LMR,
  DAT_HANDLE_TYPE_PSP,
  DAT_HANDLE_TYPE_PZ,
  DAT_HANDLE_TYPE_RMR,
  DAT_HANDLE_TYPE_RSP,
  DAT_HANDLE_TYPE_CNO,
  DAT_HANDLE_TYPE_SRQ,
#if DAT_VERSION_MAJOR >= 2
  DAT_HANDLE_TYPE_CSP,
  DAT_HANDLE_TYPE_EXTENSION_BASE
#endif
} DAT_HANDLE_TYPE;

DAT_EXPORT DAT_RETURN dat_get_handle_type(DAT_HANDLE handle, DAT_HANDLE_TYPE* type);
DAT_EXPORT DAT_RETURN dat_set_consumer_context(DAT_HANDLE handle, DAT_CONTEXT context);
DAT_EXPORT DAT_RETURN dat_get_consumer_context(DAT_HANDLE handle, DAT_CONTEXT* context);

#if DAT_VERSION_MAJOR >= 2
/* The families of extensions. A family numbers its own values from the *_EXTENSION_BASE of each
 * enumeration. dat_ib_extensions.h has InfiniBand's. */
typedef enum dat_extension {
  DAT_EXTENSION_NONE = 0,
  DAT_EXTENSION_IB,
  DAT_EXTENSION_IW
} DAT_EXTENSION;
#define DAT_IB_EXTENSION 1
#define DAT_IW_EXTENSION 2

typedef int DAT_EXTENDED_OP;
#define DAT_OPEN_EXTENSION_BASE 0x1000  /* takes no handle, but the name of an IA to open */
#define DAT_CLOSE_EXTENSION_BASE 0x2000 /* closes that IA */

/* The arguments depend on the operation. Call it through the family's macros. */
DAT_EXPORT DAT_RETURN dat_extension_op(DAT_HANDLE handle, DAT_EXTENDED_OP operation, ...);
#endif
