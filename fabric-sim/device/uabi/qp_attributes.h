// QP and address attributes, between the kernel's structures and those of verbs.h. The two use the
// same member names, so one list of them serves every structure and both directions.
#pragma once

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>

#include <cstring>

namespace fabric::uabi {

template <typename To, typename From>
void assign(To& to, const From& from) {
  to = static_cast<To>(from);
}

template <typename To, typename From>
void copy_qp_attributes(To& to, const From& from) {
  assign(to.qp_state, from.qp_state & 7);
  assign(to.cur_qp_state, from.cur_qp_state & 7);
  assign(to.path_mtu, from.path_mtu < 8 ? from.path_mtu : 0);
  assign(to.path_mig_state, from.path_mig_state & 3);
  assign(to.qkey, from.qkey);
  assign(to.rq_psn, from.rq_psn);
  assign(to.sq_psn, from.sq_psn);
  assign(to.dest_qp_num, from.dest_qp_num);
  assign(to.qp_access_flags, from.qp_access_flags);
  assign(to.pkey_index, from.pkey_index);
  assign(to.max_rd_atomic, from.max_rd_atomic);
  assign(to.max_dest_rd_atomic, from.max_dest_rd_atomic);
  assign(to.min_rnr_timer, from.min_rnr_timer);
  assign(to.port_num, from.port_num);
  assign(to.timeout, from.timeout);
  assign(to.retry_cnt, from.retry_cnt);
  assign(to.rnr_retry, from.rnr_retry);
}

// ib_uverbs_qp_dest has the members of the GRH beside the others, and the rest have them in `grh`.
template <typename Address>
auto& grh_of(Address& address) {
  if constexpr (requires { address.grh; }) {
    return address.grh;
  } else {
    return address;
  }
}

template <typename To, typename From>
void copy_address(To& to, const From& from) {
  std::memcpy(&grh_of(to).dgid, &grh_of(from).dgid, sizeof(ibv_gid));
  grh_of(to).flow_label = grh_of(from).flow_label;
  grh_of(to).sgid_index = grh_of(from).sgid_index;
  grh_of(to).hop_limit = grh_of(from).hop_limit;
  grh_of(to).traffic_class = grh_of(from).traffic_class;
  to.dlid = from.dlid;
  to.sl = from.sl;
  to.src_path_bits = from.src_path_bits;
  to.static_rate = from.static_rate;
  to.is_global = from.is_global;
  to.port_num = from.port_num;
}

}  // namespace fabric::uabi
