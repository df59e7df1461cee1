/* Protection zones, and the local and remote memory regions within them. */
#pragma once

#include "dat_types.h"

/* ---- Protection zones: an endpoint reaches only the memory of its own zone. ---- */

typedef struct dat_pz_param {
  DAT_IA_HANDLE ia_handle;
} DAT_PZ_PARAM;

typedef enum dat_pz_param_mask {
  DAT_PZ_FIELD_IA_HANDLE = 1 << 0,
  DAT_PZ_FIELD_ALL = 0x1
} DAT_PZ_PARAM_MASK;

DAT_EXPORT DAT_RETURN dat_pz_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE* pz);
DAT_EXPORT DAT_RETURN dat_pz_query(DAT_PZ_HANDLE pz, DAT_PZ_PARAM_MASK mask, DAT_PZ_PARAM* param);
DAT_EXPORT DAT_RETURN dat_pz_free(DAT_PZ_HANDLE pz);

/* ---- Segments: how a transfer names memory. ---- */

typedef DAT_UINT32 DAT_LMR_CONTEXT; /* the local key */
typedef DAT_UINT32 DAT_RMR_CONTEXT; /* the key that a peer is given */

#if DAT_VERSION_MAJOR >= 2
typedef struct dat_lmr_triplet {
  DAT_VADDR virtual_address;
  DAT_SEG_LENGTH segment_length;
  DAT_LMR_CONTEXT lmr_context;
} DAT_LMR_TRIPLET;

typedef struct dat_rmr_triplet {
  DAT_VADDR virtual_address;
  DAT_SEG_LENGTH segment_length;
  DAT_RMR_CONTEXT rmr_context;
} DAT_RMR_TRIPLET;

/* Whether a region's addresses are the process's own, or count from zero at its start. */
typedef enum dat_va_type { DAT_VA_TYPE_VA = 0, DAT_VA_TYPE_ZB } DAT_VA_TYPE;
#else
typedef struct dat_lmr_triplet {
  DAT_LMR_CONTEXT lmr_context;
  DAT_UINT32 pad;
  DAT_VADDR virtual_address;
  DAT_VLEN segment_length;
} DAT_LMR_TRIPLET;

typedef struct dat_rmr_triplet {
  DAT_RMR_CONTEXT rmr_context;
  DAT_UINT32 pad;
  DAT_VADDR target_address;
  DAT_VLEN segment_length;
} DAT_RMR_TRIPLET;
#endif

typedef enum dat_mem_priv_flags {
  DAT_MEM_PRIV_NONE_FLAG = 0,
  DAT_MEM_PRIV_LOCAL_READ_FLAG = 0x01,
  DAT_MEM_PRIV_REMOTE_READ_FLAG = 0x02,
  DAT_MEM_PRIV_LOCAL_WRITE_FLAG = 0x10,
  DAT_MEM_PRIV_REMOTE_WRITE_FLAG = 0x20,
  DAT_MEM_PRIV_ALL_FLAG = 0x33,
#if DAT_VERSION_MAJOR >= 2
  DAT_MEM_PRIV_EXTENSION_BASE = 0x40
#endif
} DAT_MEM_PRIV_FLAGS;
#define DAT_MEM_PRIV_READ_FLAG (DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_REMOTE_READ_FLAG)
#define DAT_MEM_PRIV_WRITE_FLAG (DAT_MEM_PRIV_LOCAL_WRITE_FLAG | DAT_MEM_PRIV_REMOTE_WRITE_FLAG)

/* ---- LMRs: registered memory. ---- */

typedef enum dat_mem_type {
  DAT_MEM_TYPE_VIRTUAL = 0,
  DAT_MEM_TYPE_LMR,
  DAT_MEM_TYPE_SHARED_VIRTUAL
} DAT_MEM_TYPE;

/* Names a shared region among processes. All 40 bytes count: it is not a string. */
#define DAT_LMR_COOKIE_SIZE 40
typedef char (*DAT_LMR_COOKIE)[DAT_LMR_COOKIE_SIZE];

typedef struct dat_shared_memory {
  DAT_PVOID virtual_address;
  DAT_LMR_COOKIE shared_memory_id;
} DAT_SHARED_MEMORY;

/* One member for each DAT_MEM_TYPE. */
typedef union dat_region_description {
  DAT_PVOID for_va;
  DAT_LMR_HANDLE for_lmr_handle;
  DAT_SHARED_MEMORY for_shared_memory;
} DAT_REGION_DESCRIPTION;

typedef struct dat_lmr_param {
  DAT_IA_HANDLE ia_handle;
  DAT_MEM_TYPE mem_type;
  DAT_REGION_DESCRIPTION region_desc;
  DAT_VLEN length;
  DAT_PZ_HANDLE pz_handle;
  DAT_MEM_PRIV_FLAGS mem_priv;
#if DAT_VERSION_MAJOR >= 2
  DAT_VA_TYPE va_type;
#endif
  DAT_LMR_CONTEXT lmr_context;
  DAT_RMR_CONTEXT rmr_context;
  DAT_VLEN registered_size;
  DAT_VADDR registered_address;
} DAT_LMR_PARAM;

typedef enum dat_lmr_param_mask {
  DAT_LMR_FIELD_IA_HANDLE = 1 << 0,
  DAT_LMR_FIELD_MEM_TYPE = 1 << 1,
  DAT_LMR_FIELD_REGION_DESC = 1 << 2,
  DAT_LMR_FIELD_LENGTH = 1 << 3,
  DAT_LMR_FIELD_PZ_HANDLE = 1 << 4,
  DAT_LMR_FIELD_MEM_PRIV = 1 << 5,
#if DAT_VERSION_MAJOR >= 2
  DAT_LMR_FIELD_VA_TYPE = 1 << 6,
  DAT_LMR_FIELD_LMR_CONTEXT = 1 << 7,
  DAT_LMR_FIELD_RMR_CONTEXT = 1 << 8,
  DAT_LMR_FIELD_REGISTERED_SIZE = 1 << 9,
  DAT_LMR_FIELD_REGISTERED_ADDRESS = 1 << 10,
  DAT_LMR_FIELD_ALL = 0x7FF
#else
  DAT_LMR_FIELD_LMR_CONTEXT = 1 << 6,
  DAT_LMR_FIELD_RMR_CONTEXT = 1 << 7,
  DAT_LMR_FIELD_REGISTERED_SIZE = 1 << 8,
  DAT_LMR_FIELD_REGISTERED_ADDRESS = 1 << 9,
  DAT_LMR_FIELD_ALL = 0x3FF
#endif
} DAT_LMR_PARAM_MASK;

DAT_EXPORT DAT_RETURN dat_lmr_create(DAT_IA_HANDLE ia, DAT_MEM_TYPE type,
                                     DAT_REGION_DESCRIPTION region, DAT_VLEN length,
                                     DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
#if DAT_VERSION_MAJOR >= 2
                                     DAT_VA_TYPE va_type,
#endif
                                     DAT_LMR_HANDLE* lmr, DAT_LMR_CONTEXT* lmr_context,
                                     DAT_RMR_CONTEXT* rmr_context, DAT_VLEN* registered_size,
                                     DAT_VADDR* registered_address);
DAT_EXPORT DAT_RETURN dat_lmr_query(DAT_LMR_HANDLE lmr, DAT_LMR_PARAM_MASK mask,
                                    DAT_LMR_PARAM* param);
DAT_EXPORT DAT_RETURN dat_lmr_free(DAT_LMR_HANDLE lmr);

/* Needed only where lmr_sync_req is true: before a peer reads, and after a peer has written. */
DAT_EXPORT DAT_RETURN dat_lmr_sync_rdma_read(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments,
                                             DAT_VLEN count);
DAT_EXPORT DAT_RETURN dat_lmr_sync_rdma_write(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments,
                                              DAT_VLEN count);

/* ---- RMRs: movable windows that open part of an LMR to peers. ---- */

#if DAT_VERSION_MAJOR >= 2
/* Which endpoints' peers can use an RMR: those of the one that bound it, or of its whole zone. */
typedef enum dat_rmr_scope {
  DAT_RMR_SCOPE_EP = 0,
  DAT_RMR_SCOPE_PZ,
  DAT_RMR_SCOPE_ANY /* provider attribute: it has both kinds */
} DAT_RMR_SCOPE;
#endif

typedef struct dat_rmr_param {
  DAT_IA_HANDLE ia_handle;
  DAT_PZ_HANDLE pz_handle;
  DAT_LMR_TRIPLET lmr_triplet;
  DAT_MEM_PRIV_FLAGS mem_priv;
  DAT_RMR_CONTEXT rmr_context;
#if DAT_VERSION_MAJOR >= 2
  DAT_RMR_SCOPE rmr_scope;
  DAT_VA_TYPE va_type;
#endif
} DAT_RMR_PARAM;

typedef enum dat_rmr_param_mask {
  DAT_RMR_FIELD_IA_HANDLE = 1 << 0,
  DAT_RMR_FIELD_PZ_HANDLE = 1 << 1,
  DAT_RMR_FIELD_LMR_TRIPLET = 1 << 2,
  DAT_RMR_FIELD_MEM_PRIV = 1 << 3,
  DAT_RMR_FIELD_RMR_CONTEXT = 1 << 4,
#if DAT_VERSION_MAJOR >= 2
  DAT_RMR_FIELD_RMR_SCOPE = 1 << 5,
  DAT_RMR_FIELD_VA_TYPE = 1 << 6,
  DAT_RMR_FIELD_ALL = 0x7F
#else
  DAT_RMR_FIELD_ALL = 0x1F
#endif
} DAT_RMR_PARAM_MASK;

DAT_EXPORT DAT_RETURN dat_rmr_create(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE* rmr);
#if DAT_VERSION_MAJOR >= 2
DAT_EXPORT DAT_RETURN dat_rmr_create_for_ep(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE* rmr);
#endif
DAT_EXPORT DAT_RETURN dat_rmr_query(DAT_RMR_HANDLE rmr, DAT_RMR_PARAM_MASK mask,
                                    DAT_RMR_PARAM* param);
DAT_EXPORT DAT_RETURN dat_rmr_free(DAT_RMR_HANDLE rmr);

/* Completes on the EP's request EVD. A segment of length 0 unbinds. */
#if DAT_VERSION_MAJOR >= 2
DAT_EXPORT DAT_RETURN dat_rmr_bind(DAT_RMR_HANDLE rmr, DAT_LMR_HANDLE lmr,
                                   const DAT_LMR_TRIPLET* segment, DAT_MEM_PRIV_FLAGS privileges,
                                   DAT_VA_TYPE va_type, DAT_EP_HANDLE ep, DAT_RMR_COOKIE cookie,
                                   DAT_COMPLETION_FLAGS flags, DAT_RMR_CONTEXT* context);
#else
DAT_EXPORT DAT_RETURN dat_rmr_bind(DAT_RMR_HANDLE rmr, const DAT_LMR_TRIPLET* segment,
                                   DAT_MEM_PRIV_FLAGS privileges, DAT_EP_HANDLE ep,
                                   DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                                   DAT_RMR_CONTEXT* context);
#endif
