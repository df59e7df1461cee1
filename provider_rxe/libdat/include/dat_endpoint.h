/* Endpoints, the transfers (DTOs) posted to them, and shared receive queues. */
#pragma once

#include "dat_memory.h"

/* ---- Endpoints ---- */

typedef enum dat_service_type {
  DAT_SERVICE_TYPE_RC = 0,
#if DAT_VERSION_MAJOR >= 2
  DAT_SERVICE_TYPE_EXTENSION_BASE
#endif
} DAT_SERVICE_TYPE;

typedef enum dat_ep_state {
  DAT_EP_STATE_UNCONNECTED = 0,
  DAT_EP_STATE_UNCONFIGURED_UNCONNECTED,
  DAT_EP_STATE_RESERVED,
  DAT_EP_STATE_UNCONFIGURED_RESERVED,
  DAT_EP_STATE_PASSIVE_CONNECTION_PENDING,
  DAT_EP_STATE_UNCONFIGURED_PASSIVE,
  DAT_EP_STATE_ACTIVE_CONNECTION_PENDING,
  DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING,
  DAT_EP_STATE_UNCONFIGURED_TENTATIVE,
  DAT_EP_STATE_CONNECTED,
  DAT_EP_STATE_DISCONNECT_PENDING,
  DAT_EP_STATE_DISCONNECTED,
  DAT_EP_STATE_COMPLETION_PENDING,
#if DAT_VERSION_MAJOR >= 2
  DAT_EP_STATE_CONNECTED_SINGLE_PATH,
  DAT_EP_STATE_CONNECTED_MULTI_PATH
#endif
} DAT_EP_STATE;
#define DAT_EP_STATE_ERROR DAT_EP_STATE_DISCONNECTED

typedef struct dat_ep_attr {
  DAT_SERVICE_TYPE service_type;
  DAT_SEG_LENGTH max_message_size;
  DAT_SEG_LENGTH max_rdma_size;
  DAT_QOS qos;
  DAT_COMPLETION_FLAGS recv_completion_flags;
  DAT_COMPLETION_FLAGS request_completion_flags;
  DAT_COUNT max_recv_dtos;
  DAT_COUNT max_request_dtos;
  DAT_COUNT max_recv_iov;
  DAT_COUNT max_request_iov;
  DAT_COUNT max_rdma_read_in;
  DAT_COUNT max_rdma_read_out;
  DAT_COUNT srq_soft_hw;
  DAT_COUNT max_rdma_read_iov;
  DAT_COUNT max_rdma_write_iov;
  DAT_COUNT ep_transport_specific_count;
  DAT_NAMED_ATTR* ep_transport_specific;
  DAT_COUNT ep_provider_specific_count;
  DAT_NAMED_ATTR* ep_provider_specific;
} DAT_EP_ATTR;
#define max_mtu_size max_message_size /* its name in DAT 1.1, here and in DAT_IA_ATTR */

typedef struct dat_ep_param {
  DAT_IA_HANDLE ia_handle;
  DAT_EP_STATE ep_state;
#if DAT_VERSION_MAJOR >= 2
  DAT_COMM comm;
#endif
  DAT_IA_ADDRESS_PTR local_ia_address_ptr;
  DAT_PORT_QUAL local_port_qual;
  DAT_IA_ADDRESS_PTR remote_ia_address_ptr;
  DAT_PORT_QUAL remote_port_qual;
  DAT_PZ_HANDLE pz_handle;
  DAT_EVD_HANDLE recv_evd_handle;
  DAT_EVD_HANDLE request_evd_handle;
  DAT_EVD_HANDLE connect_evd_handle;
  DAT_SRQ_HANDLE srq_handle;
  DAT_EP_ATTR ep_attr;
} DAT_EP_PARAM;

typedef DAT_UINT64 DAT_EP_PARAM_MASK;
#define DAT_EP_FIELD_IA_HANDLE (UINT64_C(1) << 0)
#define DAT_EP_FIELD_EP_STATE (UINT64_C(1) << 1)
#if DAT_VERSION_MAJOR >= 2
#define DAT_EP_FIELD_COMM (UINT64_C(1) << 2)
#define DAT_EP_FIELD_LOCAL_IA_ADDRESS_PTR (UINT64_C(1) << 3)
#define DAT_EP_FIELD_LOCAL_PORT_QUAL (UINT64_C(1) << 4)
#define DAT_EP_FIELD_REMOTE_IA_ADDRESS_PTR (UINT64_C(1) << 5)
#define DAT_EP_FIELD_REMOTE_PORT_QUAL (UINT64_C(1) << 6)
#define DAT_EP_FIELD_PZ_HANDLE (UINT64_C(1) << 7)
#define DAT_EP_FIELD_RECV_EVD_HANDLE (UINT64_C(1) << 8)
#define DAT_EP_FIELD_REQUEST_EVD_HANDLE (UINT64_C(1) << 9)
#define DAT_EP_FIELD_CONNECT_EVD_HANDLE (UINT64_C(1) << 10)
#define DAT_EP_FIELD_SRQ_HANDLE (UINT64_C(1) << 11)
#define DAT_EP_FIELD_ALL UINT64_C(0x7FFFFFFF)
#else
#define DAT_EP_FIELD_LOCAL_IA_ADDRESS_PTR (UINT64_C(1) << 2)
#define DAT_EP_FIELD_LOCAL_PORT_QUAL (UINT64_C(1) << 3)
#define DAT_EP_FIELD_REMOTE_IA_ADDRESS_PTR (UINT64_C(1) << 4)
#define DAT_EP_FIELD_REMOTE_PORT_QUAL (UINT64_C(1) << 5)
#define DAT_EP_FIELD_PZ_HANDLE (UINT64_C(1) << 6)
#define DAT_EP_FIELD_RECV_EVD_HANDLE (UINT64_C(1) << 7)
#define DAT_EP_FIELD_REQUEST_EVD_HANDLE (UINT64_C(1) << 8)
#define DAT_EP_FIELD_CONNECT_EVD_HANDLE (UINT64_C(1) << 9)
#define DAT_EP_FIELD_SRQ_HANDLE (UINT64_C(1) << 10)
#define DAT_EP_FIELD_ALL UINT64_C(0x7FFFF7FF) /* bit 11 is unused */
#endif
#define DAT_EP_FIELD_EP_ATTR_SERVICE_TYPE (UINT64_C(1) << 12)
#define DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE (UINT64_C(1) << 13)
#define DAT_EP_FIELD_EP_ATTR_MAX_RDMA_SIZE (UINT64_C(1) << 14)
#define DAT_EP_FIELD_EP_ATTR_QOS (UINT64_C(1) << 15)
#define DAT_EP_FIELD_EP_ATTR_RECV_COMPLETION_FLAGS (UINT64_C(1) << 16)
#define DAT_EP_FIELD_EP_ATTR_REQUEST_COMPLETION_FLAGS (UINT64_C(1) << 17)
#define DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS (UINT64_C(1) << 18)
#define DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_DTOS (UINT64_C(1) << 19)
#define DAT_EP_FIELD_EP_ATTR_MAX_RECV_IOV (UINT64_C(1) << 20)
#define DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_IOV (UINT64_C(1) << 21)
#define DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IN (UINT64_C(1) << 22)
#define DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_OUT (UINT64_C(1) << 23)
#define DAT_EP_FIELD_EP_ATTR_SRQ_SOFT_HW (UINT64_C(1) << 24)
#define DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IOV (UINT64_C(1) << 25)
#define DAT_EP_FIELD_EP_ATTR_MAX_RDMA_WRITE_IOV (UINT64_C(1) << 26)
#define DAT_EP_FIELD_EP_ATTR_NUM_TRANSPORT_ATTR (UINT64_C(1) << 27)
#define DAT_EP_FIELD_EP_ATTR_TRANSPORT_SPECIFIC_ATTR (UINT64_C(1) << 28)
#define DAT_EP_FIELD_EP_ATTR_NUM_PROVIDER_ATTR (UINT64_C(1) << 29)
#define DAT_EP_FIELD_EP_ATTR_PROVIDER_SPECIFIC_ATTR (UINT64_C(1) << 30)
#define DAT_EP_FIELD_EP_ATTR_ALL UINT64_C(0x7FFFF000)

/* Null attributes ask for the provider's defaults. */
DAT_EXPORT DAT_RETURN dat_ep_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd,
                                    DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                                    const DAT_EP_ATTR* attributes, DAT_EP_HANDLE* ep);
DAT_EXPORT DAT_RETURN dat_ep_create_with_srq(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz,
                                             DAT_EVD_HANDLE recv_evd, DAT_EVD_HANDLE request_evd,
                                             DAT_EVD_HANDLE connect_evd, DAT_SRQ_HANDLE srq,
                                             const DAT_EP_ATTR* attributes, DAT_EP_HANDLE* ep);
DAT_EXPORT DAT_RETURN dat_ep_query(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, DAT_EP_PARAM* param);
DAT_EXPORT DAT_RETURN dat_ep_modify(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask,
                                    const DAT_EP_PARAM* param);
DAT_EXPORT DAT_RETURN dat_ep_get_status(DAT_EP_HANDLE ep, DAT_EP_STATE* state,
                                        DAT_BOOLEAN* recv_idle, DAT_BOOLEAN* request_idle);
DAT_EXPORT DAT_RETURN dat_ep_free(DAT_EP_HANDLE ep);

/* ---- Transfers ---- */

DAT_EXPORT DAT_RETURN dat_ep_post_send(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                       DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags);
DAT_EXPORT DAT_RETURN dat_ep_post_recv(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                       DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags);
DAT_EXPORT DAT_RETURN dat_ep_post_rdma_read(DAT_EP_HANDLE ep, DAT_COUNT count,
                                            DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                            const DAT_RMR_TRIPLET* remote,
                                            DAT_COMPLETION_FLAGS flags);
DAT_EXPORT DAT_RETURN dat_ep_post_rdma_write(DAT_EP_HANDLE ep, DAT_COUNT count,
                                             DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                             const DAT_RMR_TRIPLET* remote,
                                             DAT_COMPLETION_FLAGS flags);

#if DAT_VERSION_MAJOR >= 2
/* If `invalidates`, the send's arrival unbinds the peer's RMR that has this context. */
DAT_EXPORT DAT_RETURN dat_ep_post_send_with_invalidate(
    DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
    DAT_COMPLETION_FLAGS flags, DAT_BOOLEAN invalidates, DAT_RMR_CONTEXT context);

/* Reads into local memory that is named by an RMR's context. */
DAT_EXPORT DAT_RETURN dat_ep_post_rdma_read_to_rmr(DAT_EP_HANDLE ep, const DAT_RMR_TRIPLET* local,
                                                   DAT_DTO_COOKIE cookie,
                                                   const DAT_RMR_TRIPLET* remote,
                                                   DAT_COMPLETION_FLAGS flags);
#endif

/* ---- Watermarks on the receive buffers that an endpoint holds ---- */

#define DAT_WATERMARK_INFINITE ((DAT_COUNT)(-1))
#define DAT_HW_DEFAULT DAT_WATERMARK_INFINITE

/* Exceeding the soft mark raises one async event; exceeding the hard one breaks the connection. */
DAT_EXPORT DAT_RETURN dat_ep_set_watermark(DAT_EP_HANDLE ep, DAT_COUNT soft, DAT_COUNT hard);
DAT_EXPORT DAT_RETURN dat_ep_recv_query(DAT_EP_HANDLE ep, DAT_COUNT* buffers, DAT_COUNT* span);

/* ---- Shared receive queues ---- */

#define DAT_SRQ_LW_DEFAULT 0

#if DAT_VERSION_MAJOR >= 2
typedef enum dat_srq_state {
  DAT_SRQ_STATE_ERROR = 0,
  DAT_SRQ_STATE_OPERATIONAL,
  DAT_SRQ_STATE_SHUTDOWN
} DAT_SRQ_STATE;
#else
typedef enum dat_srq_state { DAT_SRQ_STATE_OPERATIONAL = 0, DAT_SRQ_STATE_ERROR } DAT_SRQ_STATE;
#endif

typedef struct dat_srq_attr {
  DAT_COUNT max_recv_dtos;
  DAT_COUNT max_recv_iov;
  DAT_COUNT low_watermark;
} DAT_SRQ_ATTR;

typedef struct dat_srq_param {
  DAT_IA_HANDLE ia_handle;
  DAT_SRQ_STATE srq_state;
  DAT_PZ_HANDLE pz_handle;
  DAT_COUNT max_recv_dtos;
  DAT_COUNT max_recv_iov;
  DAT_COUNT low_watermark;
  DAT_COUNT available_dto_count;   /* posted, and not yet taken by an endpoint */
  DAT_COUNT outstanding_dto_count; /* posted, and not yet reaped by the consumer */
} DAT_SRQ_PARAM;

typedef enum dat_srq_param_mask {
  DAT_SRQ_FIELD_IA_HANDLE = 1 << 0,
  DAT_SRQ_FIELD_SRQ_STATE = 1 << 1,
  DAT_SRQ_FIELD_PZ_HANDLE = 1 << 2,
  DAT_SRQ_FIELD_MAX_RECV_DTO = 1 << 3,
  DAT_SRQ_FIELD_MAX_RECV_IOV = 1 << 4,
  DAT_SRQ_FIELD_LOW_WATERMARK = 1 << 5,
  DAT_SRQ_FIELD_AVAILABLE_DTO_COUNT = 1 << 6,
  DAT_SRQ_FIELD_OUTSTANDING_DTO_COUNT = 1 << 7,
  DAT_SRQ_FIELD_ALL = 0xFF
} DAT_SRQ_PARAM_MASK;

DAT_EXPORT DAT_RETURN dat_srq_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_SRQ_ATTR* attributes,
                                     DAT_SRQ_HANDLE* srq);
DAT_EXPORT DAT_RETURN dat_srq_query(DAT_SRQ_HANDLE srq, DAT_SRQ_PARAM_MASK mask,
                                    DAT_SRQ_PARAM* param);
DAT_EXPORT DAT_RETURN dat_srq_resize(DAT_SRQ_HANDLE srq, DAT_COUNT max_recv_dtos);
DAT_EXPORT DAT_RETURN dat_srq_post_recv(DAT_SRQ_HANDLE srq, DAT_COUNT count,
                                        DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie);
DAT_EXPORT DAT_RETURN dat_srq_free(DAT_SRQ_HANDLE srq);

/* Arms one async event, for when fewer buffers than this are available. */
DAT_EXPORT DAT_RETURN dat_srq_set_lw(DAT_SRQ_HANDLE srq, DAT_COUNT low_watermark);
