/* Making and ending connections. Outcomes arrive as events on the endpoint's connect EVD. */
#pragma once

#include "dat_types.h"

/* ---- The active side ---- */

typedef enum dat_connect_flags {
  DAT_CONNECT_DEFAULT_FLAG = 0,
  DAT_CONNECT_MULTIPATH_FLAG = 1,
#if DAT_VERSION_MAJOR >= 2
  DAT_CONNECT_MULTIPATH_REQUESTED_FLAG = DAT_CONNECT_MULTIPATH_FLAG,
  DAT_CONNECT_MULTIPATH_REQUIRED_FLAG = 2
#endif
} DAT_CONNECT_FLAGS;

DAT_EXPORT DAT_RETURN dat_ep_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address,
                                     DAT_CONN_QUAL qualifier, DAT_TIMEOUT timeout,
                                     DAT_COUNT private_data_size, DAT_PVOID private_data,
                                     DAT_QOS qos, DAT_CONNECT_FLAGS flags);

/* Connects to the service that another endpoint is connected to. */
DAT_EXPORT DAT_RETURN dat_ep_dup_connect(DAT_EP_HANDLE ep, DAT_EP_HANDLE connected,
                                         DAT_TIMEOUT timeout, DAT_COUNT private_data_size,
                                         DAT_PVOID private_data, DAT_QOS qos);

#if DAT_VERSION_MAJOR >= 2
/* Connects to a common service point. The port is part of the address. */
DAT_EXPORT DAT_RETURN dat_ep_common_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address,
                                            DAT_TIMEOUT timeout, DAT_COUNT private_data_size,
                                            DAT_PVOID private_data);
#endif

/* ---- Either side ---- */

DAT_EXPORT DAT_RETURN dat_ep_disconnect(DAT_EP_HANDLE ep, DAT_CLOSE_FLAGS flags);

/* Makes a disconnected endpoint ready for another connection. */
DAT_EXPORT DAT_RETURN dat_ep_reset(DAT_EP_HANDLE ep);

/* ---- Public service points: any number of requests. The EVD's length is the backlog. ---- */

/* Who supplies the endpoint for a request. */
typedef enum dat_psp_flags { DAT_PSP_CONSUMER_FLAG = 0, DAT_PSP_PROVIDER_FLAG = 1 } DAT_PSP_FLAGS;

typedef struct dat_psp_param {
  DAT_IA_HANDLE ia_handle;
  DAT_CONN_QUAL conn_qual;
  DAT_EVD_HANDLE evd_handle;
  DAT_PSP_FLAGS psp_flags;
} DAT_PSP_PARAM;

typedef enum dat_psp_param_mask {
  DAT_PSP_FIELD_IA_HANDLE = 1 << 0,
  DAT_PSP_FIELD_CONN_QUAL = 1 << 1,
  DAT_PSP_FIELD_EVD_HANDLE = 1 << 2,
  DAT_PSP_FIELD_PSP_FLAGS = 1 << 3,
  DAT_PSP_FIELD_ALL = 0xF
} DAT_PSP_PARAM_MASK;

DAT_EXPORT DAT_RETURN dat_psp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EVD_HANDLE evd,
                                     DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* psp);
DAT_EXPORT DAT_RETURN dat_psp_create_any(DAT_IA_HANDLE ia, DAT_CONN_QUAL* chosen,
                                         DAT_EVD_HANDLE evd, DAT_PSP_FLAGS flags,
                                         DAT_PSP_HANDLE* psp);
DAT_EXPORT DAT_RETURN dat_psp_query(DAT_PSP_HANDLE psp, DAT_PSP_PARAM_MASK mask,
                                    DAT_PSP_PARAM* param);
DAT_EXPORT DAT_RETURN dat_psp_free(DAT_PSP_HANDLE psp);

/* ---- Reserved service points: one request, for one endpoint. ---- */

typedef struct dat_rsp_param {
  DAT_IA_HANDLE ia_handle;
  DAT_CONN_QUAL conn_qual;
  DAT_EVD_HANDLE evd_handle;
  DAT_EP_HANDLE ep_handle;
} DAT_RSP_PARAM;

typedef enum dat_rsp_param_mask {
  DAT_RSP_FIELD_IA_HANDLE = 1 << 0,
  DAT_RSP_FIELD_CONN_QUAL = 1 << 1,
  DAT_RSP_FIELD_EVD_HANDLE = 1 << 2,
  DAT_RSP_FIELD_EP_HANDLE = 1 << 3,
  DAT_RSP_FIELD_ALL = 0xF
} DAT_RSP_PARAM_MASK;

DAT_EXPORT DAT_RETURN dat_rsp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EP_HANDLE ep,
                                     DAT_EVD_HANDLE evd, DAT_RSP_HANDLE* rsp);
DAT_EXPORT DAT_RETURN dat_rsp_query(DAT_RSP_HANDLE rsp, DAT_RSP_PARAM_MASK mask,
                                    DAT_RSP_PARAM* param);
DAT_EXPORT DAT_RETURN dat_rsp_free(DAT_RSP_HANDLE rsp);

#if DAT_VERSION_MAJOR >= 2
/* ---- Common service points: public ones that are addressed as sockets are. ---- */

typedef struct dat_csp_param {
  DAT_IA_HANDLE ia_handle;
  DAT_COMM* comm;
  DAT_IA_ADDRESS_PTR address_ptr;
  DAT_EVD_HANDLE evd_handle;
} DAT_CSP_PARAM;

typedef enum dat_csp_param_mask {
  DAT_CSP_FIELD_IA_HANDLE = 1 << 0,
  DAT_CSP_FIELD_COMM = 1 << 1,
  DAT_CSP_FIELD_IA_ADDRESS = 1 << 2,
  DAT_CSP_FIELD_EVD_HANDLE = 1 << 3,
  DAT_CSP_FIELD_ALL = 0xF
} DAT_CSP_PARAM_MASK;

DAT_EXPORT DAT_RETURN dat_csp_create(DAT_IA_HANDLE ia, DAT_COMM* comm, DAT_IA_ADDRESS_PTR address,
                                     DAT_EVD_HANDLE evd, DAT_CSP_HANDLE* csp);
DAT_EXPORT DAT_RETURN dat_csp_query(DAT_CSP_HANDLE csp, DAT_CSP_PARAM_MASK mask,
                                    DAT_CSP_PARAM* param);
DAT_EXPORT DAT_RETURN dat_csp_free(DAT_CSP_HANDLE csp);
#endif

/* ---- Connection requests. Accepting, rejecting or handing off one destroys it. ---- */

typedef struct dat_cr_param {
  DAT_IA_ADDRESS_PTR remote_ia_address_ptr;
  DAT_PORT_QUAL remote_port_qual;
  DAT_COUNT private_data_size;
  DAT_PVOID private_data;
  DAT_EP_HANDLE local_ep_handle; /* if not null, accept with a null endpoint */
} DAT_CR_PARAM;

typedef enum dat_cr_param_mask {
  DAT_CR_FIELD_REMOTE_IA_ADDRESS_PTR = 1 << 0,
  DAT_CR_FIELD_REMOTE_PORT_QUAL = 1 << 1,
  DAT_CR_FIELD_PRIVATE_DATA_SIZE = 1 << 2,
  DAT_CR_FIELD_PRIVATE_DATA = 1 << 3,
  DAT_CR_FIELD_LOCAL_EP_HANDLE = 1 << 4,
  DAT_CR_FIELD_ALL = 0x1F
} DAT_CR_PARAM_MASK;

DAT_EXPORT DAT_RETURN dat_cr_query(DAT_CR_HANDLE cr, DAT_CR_PARAM_MASK mask, DAT_CR_PARAM* param);
DAT_EXPORT DAT_RETURN dat_cr_accept(DAT_CR_HANDLE cr, DAT_EP_HANDLE ep, DAT_COUNT private_data_size,
                                    DAT_PVOID private_data);
#if DAT_VERSION_MAJOR >= 2
DAT_EXPORT DAT_RETURN dat_cr_reject(DAT_CR_HANDLE cr, DAT_COUNT private_data_size,
                                    DAT_PVOID private_data);
#else
DAT_EXPORT DAT_RETURN dat_cr_reject(DAT_CR_HANDLE cr);
#endif
DAT_EXPORT DAT_RETURN dat_cr_handoff(DAT_CR_HANDLE cr, DAT_CONN_QUAL qualifier);
