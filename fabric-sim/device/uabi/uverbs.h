// The uverbs commands, by subject. context.cc has the table that leads to them.
#pragma once

#include "device/uabi/context.h"

namespace fabric::uabi {

// uverbs_device.cc
void get_context(Context&, const ib_uverbs_get_context&, Reply&);
void query_device(Context&, const ib_uverbs_query_device&, Reply&);
void query_device_extended(Context&, const ib_uverbs_ex_query_device&, Reply&);
void query_port(Context&, const ib_uverbs_query_port&, Reply&);

// uverbs_memory.cc
void alloc_pd(Context&, const ib_uverbs_alloc_pd&, Reply&);
void dealloc_pd(Context&, const ib_uverbs_dealloc_pd&, Reply&);
void reg_mr(Context&, const ib_uverbs_reg_mr&, Reply&);
void dereg_mr(Context&, const ib_uverbs_dereg_mr&, Reply&);
void alloc_mw(Context&, const ib_uverbs_alloc_mw&, Reply&);
void dealloc_mw(Context&, const ib_uverbs_dealloc_mw&, Reply&);

// uverbs_queues.cc
void create_comp_channel(Context&, const ib_uverbs_create_comp_channel&, Reply&);
void create_cq(Context&, const ib_uverbs_create_cq&, Reply&);
void create_cq_extended(Context&, const ib_uverbs_ex_create_cq&, Reply&);
void resize_cq(Context&, const ib_uverbs_resize_cq&, Reply&);
void req_notify_cq(Context&, const ib_uverbs_req_notify_cq&, Reply&);
void destroy_cq(Context&, const ib_uverbs_destroy_cq&, Reply&);
void create_srq(Context&, const ib_uverbs_create_srq&, Reply&);
void create_xsrq(Context&, const ib_uverbs_create_xsrq&, Reply&);
void query_srq(Context&, const ib_uverbs_query_srq&, Reply&);
void destroy_srq(Context&, const ib_uverbs_destroy_srq&, Reply&);

// ib_uverbs_modify_srq and the rxe driver's part after it.
struct ModifySrq {
  std::uint32_t srq_handle;
  std::uint32_t attr_mask;
  std::uint32_t max_wr;
  std::uint32_t srq_limit;
  std::uint64_t location_address;
};
void modify_srq(Context&, const ModifySrq&, Reply&);

// uverbs_qp.cc
void create_qp(Context&, const ib_uverbs_create_qp&, Reply&);
void create_qp_extended(Context&, const ib_uverbs_ex_create_qp&, Reply&);
void modify_qp(Context&, const ib_uverbs_modify_qp&, Reply&);
void query_qp(Context&, const ib_uverbs_query_qp&, Reply&);
void destroy_qp(Context&, const ib_uverbs_destroy_qp&, Reply&);
void post_send(Context&, const ib_uverbs_post_send&, Reply&);
void create_ah(Context&, const ib_uverbs_create_ah&, Reply&);
void destroy_ah(Context&, const ib_uverbs_destroy_ah&, Reply&);
void attach_mcast(Context&, const ib_uverbs_attach_mcast&, Reply&);
void detach_mcast(Context&, const ib_uverbs_detach_mcast&, Reply&);

}  // namespace fabric::uabi
