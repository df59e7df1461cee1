/* Finding, opening and describing an interface adapter (IA) and its provider. */
#pragma once

#include "dat_memory.h"
#include "udat_config.h"

/* ---- What the adapter can do ---- */

typedef struct dat_ia_attr {
  char adapter_name[DAT_NAME_MAX_LENGTH];
  char vendor_name[DAT_NAME_MAX_LENGTH];
  DAT_UINT32 hardware_version_major;
  DAT_UINT32 hardware_version_minor;
  DAT_UINT32 firmware_version_major;
  DAT_UINT32 firmware_version_minor;
  DAT_IA_ADDRESS_PTR ia_address_ptr;
  DAT_COUNT max_eps;
  DAT_COUNT max_dto_per_ep;
  DAT_COUNT max_rdma_read_per_ep_in;
  DAT_COUNT max_rdma_read_per_ep_out;
  DAT_COUNT max_evds;
  DAT_COUNT max_evd_qlen;
  DAT_COUNT max_iov_segments_per_dto;
  DAT_COUNT max_lmrs;
  DAT_SEG_LENGTH max_lmr_block_size;
  DAT_VADDR max_lmr_virtual_address;
  DAT_COUNT max_pzs;
  DAT_SEG_LENGTH max_message_size;
  DAT_SEG_LENGTH max_rdma_size;
  DAT_COUNT max_rmrs;
  DAT_VADDR max_rmr_target_address;
  DAT_COUNT max_srqs;
  DAT_COUNT max_ep_per_srq;
  DAT_COUNT max_recv_per_srq;
  DAT_COUNT max_iov_segments_per_rdma_read;
  DAT_COUNT max_iov_segments_per_rdma_write;
  DAT_COUNT max_rdma_read_in;
  DAT_COUNT max_rdma_read_out;
  DAT_BOOLEAN max_rdma_read_per_ep_in_guaranteed;
  DAT_BOOLEAN max_rdma_read_per_ep_out_guaranteed;
#if DAT_VERSION_MAJOR >= 2
  DAT_BOOLEAN zb_supported; /* DAT_VA_TYPE_ZB */
  DAT_EXTENSION extension_supported;
  DAT_COUNT extension_version;
#endif
  DAT_COUNT num_transport_attr;
  DAT_NAMED_ATTR* transport_attr;
  DAT_COUNT num_vendor_attr;
  DAT_NAMED_ATTR* vendor_attr;
} DAT_IA_ATTR;

typedef DAT_UINT64 DAT_IA_ATTR_MASK;
#define DAT_IA_FIELD_NONE UINT64_C(0)
#define DAT_IA_FIELD_IA_ADAPTER_NAME (UINT64_C(1) << 0)
#define DAT_IA_FIELD_IA_VENDOR_NAME (UINT64_C(1) << 1)
#define DAT_IA_FIELD_IA_HARDWARE_MAJOR_VERSION (UINT64_C(1) << 2)
#define DAT_IA_FIELD_IA_HARDWARE_MINOR_VERSION (UINT64_C(1) << 3)
#define DAT_IA_FIELD_IA_FIRMWARE_MAJOR_VERSION (UINT64_C(1) << 4)
#define DAT_IA_FIELD_IA_FIRMWARE_MINOR_VERSION (UINT64_C(1) << 5)
#define DAT_IA_FIELD_IA_ADDRESS_PTR (UINT64_C(1) << 6)
#define DAT_IA_FIELD_IA_MAX_EPS (UINT64_C(1) << 7)
#define DAT_IA_FIELD_IA_MAX_DTO_PER_EP (UINT64_C(1) << 8)
#define DAT_IA_FIELD_IA_MAX_RDMA_READ_PER_EP_IN (UINT64_C(1) << 9)
#define DAT_IA_FIELD_IA_MAX_RDMA_READ_PER_EP_OUT (UINT64_C(1) << 10)
#define DAT_IA_FIELD_IA_MAX_EVDS (UINT64_C(1) << 11)
#define DAT_IA_FIELD_IA_MAX_EVD_QLEN (UINT64_C(1) << 12)
#define DAT_IA_FIELD_IA_MAX_IOV_SEGMENTS_PER_DTO (UINT64_C(1) << 13)
#define DAT_IA_FIELD_IA_MAX_LMRS (UINT64_C(1) << 14)
#define DAT_IA_FIELD_IA_MAX_LMR_BLOCK_SIZE (UINT64_C(1) << 15)
#define DAT_IA_FIELD_IA_MAX_LMR_VIRTUAL_ADDRESS (UINT64_C(1) << 16)
#define DAT_IA_FIELD_IA_MAX_PZS (UINT64_C(1) << 17)
#define DAT_IA_FIELD_IA_MAX_MESSAGE_SIZE (UINT64_C(1) << 18)
#define DAT_IA_FIELD_IA_MAX_RDMA_SIZE (UINT64_C(1) << 19)
#define DAT_IA_FIELD_IA_MAX_RMRS (UINT64_C(1) << 20)
#define DAT_IA_FIELD_IA_MAX_RMR_TARGET_ADDRESS (UINT64_C(1) << 21)
#define DAT_IA_FIELD_IA_MAX_SRQS (UINT64_C(1) << 22)
#define DAT_IA_FIELD_IA_MAX_EP_PER_SRQ (UINT64_C(1) << 23)
#define DAT_IA_FIELD_IA_MAX_RECV_PER_SRQ (UINT64_C(1) << 24)
#define DAT_IA_FIELD_IA_MAX_IOV_SEGMENTS_PER_RDMA_READ (UINT64_C(1) << 25)
#define DAT_IA_FIELD_IA_MAX_IOV_SEGMENTS_PER_RDMA_WRITE (UINT64_C(1) << 26)
#define DAT_IA_FIELD_IA_MAX_RDMA_READ_IN (UINT64_C(1) << 27)
#define DAT_IA_FIELD_IA_MAX_RDMA_READ_OUT (UINT64_C(1) << 28)
#define DAT_IA_FIELD_IA_MAX_RDMA_READ_PER_EP_IN_GUARANTEED (UINT64_C(1) << 29)
#define DAT_IA_FIELD_IA_MAX_RDMA_READ_PER_EP_OUT_GUARANTEED (UINT64_C(1) << 30)
#if DAT_VERSION_MAJOR >= 2
#define DAT_IA_FIELD_IA_ZB_SUPPORTED (UINT64_C(1) << 31)
#define DAT_IA_FIELD_IA_EXTENSION (UINT64_C(1) << 32)
#define DAT_IA_FIELD_IA_EXTENSION_VERSION (UINT64_C(1) << 33)
#define DAT_IA_FIELD_IA_NUM_TRANSPORT_ATTR (UINT64_C(1) << 34)
#define DAT_IA_FIELD_IA_TRANSPORT_ATTR (UINT64_C(1) << 35)
#define DAT_IA_FIELD_IA_NUM_VENDOR_ATTR (UINT64_C(1) << 36)
#define DAT_IA_FIELD_IA_VENDOR_ATTR (UINT64_C(1) << 37)
#define DAT_IA_FIELD_ALL UINT64_C(0x3FFFFFFFFF)
#define DAT_IA_FIELD_IA_EXTENSIONS_SUPPORTED DAT_IA_FIELD_IA_EXTENSION
#else
#define DAT_IA_FIELD_IA_NUM_TRANSPORT_ATTR (UINT64_C(1) << 31)
#define DAT_IA_FIELD_IA_TRANSPORT_ATTR (UINT64_C(1) << 32)
#define DAT_IA_FIELD_IA_NUM_VENDOR_ATTR (UINT64_C(1) << 33)
#define DAT_IA_FIELD_IA_VENDOR_ATTR (UINT64_C(1) << 34)
#define DAT_IA_FIELD_ALL UINT64_C(0x7FFFFFFFF)
#endif

/* Names from earlier versions of DAT. */
#define max_rdma_read_per_ep max_rdma_read_per_ep_in
#define DAT_IA_ALL DAT_IA_FIELD_ALL
#define DAT_IA_FIELD_IA_MAX_DTO_PER_OP DAT_IA_FIELD_IA_MAX_RDMA_READ_PER_EP_IN
#define DAT_IA_FIELD_IA_MAX_MTU_SIZE DAT_IA_FIELD_IA_MAX_MESSAGE_SIZE

/* ---- What the provider can do ---- */

/* Whose a list of segments is, between the return of a post and its completion. */
typedef enum dat_iov_ownership {
  DAT_IOV_CONSUMER = 0,
  DAT_IOV_PROVIDER_NOMOD,
  DAT_IOV_PROVIDER_MOD
} DAT_IOV_OWNERSHIP;

typedef enum dat_ep_creator_for_psp {
  DAT_PSP_CREATES_EP_NEVER = 0,
  DAT_PSP_CREATES_EP_IFASKED,
  DAT_PSP_CREATES_EP_ALWAYS
} DAT_EP_CREATOR_FOR_PSP;

typedef enum dat_pz_support { DAT_PZ_UNIQUE = 0, DAT_PZ_SHAREABLE } DAT_PZ_SUPPORT;

#if DAT_VERSION_MAJOR >= 2
/* How a provider with several paths (high availability, HA) spreads the load over them. */
typedef DAT_UINT32 DAT_HA_LB;
#define DAT_HA_LB_NONE ((DAT_HA_LB)0)
#define DAT_HA_LB_INTERCOMM ((DAT_HA_LB)1) /* connection by connection */
#define DAT_HA_LB_INTRACOMM ((DAT_HA_LB)2) /* within a connection too */
#endif

typedef struct dat_provider_attr {
  char provider_name[DAT_NAME_MAX_LENGTH];
  DAT_UINT32 provider_version_major;
  DAT_UINT32 provider_version_minor;
  DAT_UINT32 dapl_version_major;
  DAT_UINT32 dapl_version_minor;
  DAT_MEM_TYPE lmr_mem_types_supported;
  DAT_IOV_OWNERSHIP iov_ownership_on_return;
  DAT_QOS dat_qos_supported;
  DAT_COMPLETION_FLAGS completion_flags_supported;
  DAT_BOOLEAN is_thread_safe;
  DAT_COUNT max_private_data_size;
  DAT_BOOLEAN supports_multipath;
  DAT_EP_CREATOR_FOR_PSP ep_creator;
  DAT_PZ_SUPPORT pz_support;
  DAT_UINT32 optimal_buffer_alignment;
  /* Indexed by stream: software, CR, DTO, connection, RMR bind, async. */
  DAT_BOOLEAN evd_stream_merging_supported[6][6];
  DAT_BOOLEAN srq_supported;
  DAT_COUNT srq_watermarks_supported;
  DAT_BOOLEAN srq_ep_pz_difference_supported;
  DAT_COUNT srq_info_supported;
  DAT_COUNT ep_recv_info_supported;
  DAT_BOOLEAN lmr_sync_req;
  DAT_BOOLEAN dto_async_return_guaranteed;
  DAT_BOOLEAN rdma_write_for_rdma_read_req;
#if DAT_VERSION_MAJOR >= 2
  DAT_BOOLEAN rdma_read_lmr_rmr_context_exposure;
  DAT_RMR_SCOPE rmr_scope_supported;
  DAT_BOOLEAN is_signal_safe;
  DAT_BOOLEAN ha_supported;
  DAT_HA_LB ha_loadbalancing;
#endif
  DAT_COUNT num_provider_specific_attr;
  DAT_NAMED_ATTR* provider_specific_attr;
} DAT_PROVIDER_ATTR;

typedef DAT_UINT64 DAT_PROVIDER_ATTR_MASK;
#define DAT_PROVIDER_FIELD_NONE UINT64_C(0)
#define DAT_PROVIDER_FIELD_PROVIDER_NAME (UINT64_C(1) << 0)
#define DAT_PROVIDER_FIELD_PROVIDER_VERSION_MAJOR (UINT64_C(1) << 1)
#define DAT_PROVIDER_FIELD_PROVIDER_VERSION_MINOR (UINT64_C(1) << 2)
#define DAT_PROVIDER_FIELD_DAPL_VERSION_MAJOR (UINT64_C(1) << 3)
#define DAT_PROVIDER_FIELD_DAPL_VERSION_MINOR (UINT64_C(1) << 4)
#define DAT_PROVIDER_FIELD_LMR_MEM_TYPE_SUPPORTED (UINT64_C(1) << 5)
#define DAT_PROVIDER_FIELD_IOV_OWNERSHIP (UINT64_C(1) << 6)
#define DAT_PROVIDER_FIELD_DAT_QOS_SUPPORTED (UINT64_C(1) << 7)
#define DAT_PROVIDER_FIELD_COMPLETION_FLAGS_SUPPORTED (UINT64_C(1) << 8)
#define DAT_PROVIDER_FIELD_IS_THREAD_SAFE (UINT64_C(1) << 9)
#define DAT_PROVIDER_FIELD_MAX_PRIVATE_DATA_SIZE (UINT64_C(1) << 10)
#define DAT_PROVIDER_FIELD_SUPPORTS_MULTIPATH (UINT64_C(1) << 11)
#define DAT_PROVIDER_FIELD_EP_CREATOR (UINT64_C(1) << 12)
#define DAT_PROVIDER_FIELD_PZ_SUPPORT (UINT64_C(1) << 13)
#define DAT_PROVIDER_FIELD_OPTIMAL_BUFFER_ALIGNMENT (UINT64_C(1) << 14)
#define DAT_PROVIDER_FIELD_EVD_STREAM_MERGING_SUPPORTED (UINT64_C(1) << 15)
#define DAT_PROVIDER_FIELD_SRQ_SUPPORTED (UINT64_C(1) << 16)
#define DAT_PROVIDER_FIELD_SRQ_WATERMARKS_SUPPORTED (UINT64_C(1) << 17)
#define DAT_PROVIDER_FIELD_SRQ_EP_PZ_DIFFERENCE_SUPPORTED (UINT64_C(1) << 18)
#define DAT_PROVIDER_FIELD_SRQ_INFO_SUPPORTED (UINT64_C(1) << 19)
#define DAT_PROVIDER_FIELD_EP_RECV_INFO_SUPPORTED (UINT64_C(1) << 20)
#define DAT_PROVIDER_FIELD_LMR_SYNC_REQ (UINT64_C(1) << 21)
#define DAT_PROVIDER_FIELD_DTO_ASYNC_RETURN_GUARANTEED (UINT64_C(1) << 22)
#define DAT_PROVIDER_FIELD_RDMA_WRITE_FOR_RDMA_READ_REQ (UINT64_C(1) << 23)
#if DAT_VERSION_MAJOR >= 2
#define DAT_PROVIDER_FIELD_RDMA_READ_LMR_RMR_CONTEXT_EXPOSURE (UINT64_C(1) << 24)
#define DAT_PROVIDER_FIELD_RMR_SCOPE_SUPPORTED (UINT64_C(1) << 25)
#define DAT_PROVIDER_FIELD_IS_SIGNAL_SAFE (UINT64_C(1) << 26)
#define DAT_PROVIDER_FIELD_HA_SUPPORTED (UINT64_C(1) << 27)
#define DAT_PROVIDER_FIELD_HA_LB (UINT64_C(1) << 28)
#define DAT_PROVIDER_FIELD_NUM_PROVIDER_SPECIFIC_ATTR (UINT64_C(1) << 29)
#define DAT_PROVIDER_FIELD_PROVIDER_SPECIFIC_ATTR (UINT64_C(1) << 30)
#define DAT_PROVIDER_FIELD_ALL UINT64_C(0x7FFFFFFF)
#else
#define DAT_PROVIDER_FIELD_NUM_PROVIDER_SPECIFIC_ATTR (UINT64_C(1) << 24)
#define DAT_PROVIDER_FIELD_PROVIDER_SPECIFIC_ATTR (UINT64_C(1) << 25)
#define DAT_PROVIDER_FIELD_ALL UINT64_C(0x3FFFFFF)
#endif

/* ---- Finding and opening ---- */

/* The key of a registry entry. */
typedef struct dat_provider_info {
  char ia_name[DAT_NAME_MAX_LENGTH];
  DAT_UINT32 dapl_version_major;
  DAT_UINT32 dapl_version_minor;
  DAT_BOOLEAN is_thread_safe;
} DAT_PROVIDER_INFO;

/* Copies dat.conf's entries to where the list's members point. If the list is too short, gives
 * DAT_INVALID_PARAMETER with the number needed in *count. */
DAT_EXPORT DAT_RETURN dat_registry_list_providers(DAT_COUNT capacity, DAT_COUNT* count,
                                                  DAT_PROVIDER_INFO* list[]);

/* Values of *async_evd besides DAT_HANDLE_NULL, which asks the open to create that EVD. */
#define DAT_EVD_ASYNC_EXISTS ((DAT_EVD_HANDLE)1) /* in: the adapter has one elsewhere */
#define DAT_EVD_OUT_OF_SCOPE ((DAT_EVD_HANDLE)2) /* out: it is beyond this consumer's reach */

/* The name is only read, though 2.0 does not declare it so. */
#if DAT_VERSION_MAJOR >= 2
typedef DAT_NAME_PTR DAT_IA_NAME;
#else
typedef const char* DAT_IA_NAME;
#endif

DAT_EXPORT DAT_RETURN dat_ia_openv(DAT_IA_NAME name, DAT_COUNT async_qlen,
                                   DAT_EVD_HANDLE* async_evd, DAT_IA_HANDLE* ia, DAT_UINT32 major,
                                   DAT_UINT32 minor, DAT_BOOLEAN thread_safe);
#define dat_ia_open(name, async_qlen, async_evd, ia)                                  \
  dat_ia_openv(name, async_qlen, async_evd, ia, DAT_VERSION_MAJOR, DAT_VERSION_MINOR, \
               DAT_THREADSAFE)

DAT_EXPORT DAT_RETURN dat_ia_query(DAT_IA_HANDLE ia, DAT_EVD_HANDLE* async_evd,
                                   DAT_IA_ATTR_MASK ia_mask, DAT_IA_ATTR* ia_attr,
                                   DAT_PROVIDER_ATTR_MASK provider_mask,
                                   DAT_PROVIDER_ATTR* provider_attr);

/* An abrupt close frees every object of the IA. A graceful one fails while any remains. */
DAT_EXPORT DAT_RETURN dat_ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags);
