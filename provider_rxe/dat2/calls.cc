// The calls that DAT 2.0 added or changed.
#include "front/calls.h"

#include "core/ep.h"
#include "core/service_point.h"
#include "front/version.h"

namespace daplrxe::front {
namespace {

using core::Ep;
using core::Rmr;
using core::ServicePoint;

void check_address_type(DAT_VA_TYPE type, int position) {
  // Verbs offers zero-based regions only for memory that begins on a page boundary.
  if (type == DAT_VA_TYPE_ZB) throw kNotSupported;
  if (type != DAT_VA_TYPE_VA) throw bad_argument(position);
}

DAT_RETURN lmr_create(DAT_IA_HANDLE handle, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION description,
                      DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
                      DAT_VA_TYPE address_type, DAT_LMR_HANDLE* lmr, DAT_LMR_CONTEXT* lmr_context,
                      DAT_RMR_CONTEXT* rmr_context, DAT_VLEN* size, DAT_VADDR* address) {
  return with<core::Ia>(handle, [&](core::Ia& ia, Lock& lock) {
    check_address_type(address_type, 7);
    create_lmr(ia, lock, type, description, length, pz, privileges,
               {lmr, lmr_context, rmr_context, size, address, 8});
  });
}

DAT_RETURN rmr_create_for_ep(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE* result) {
  return create_rmr(pz, Rmr::Scope::kEp, result);
}

DAT_RETURN rmr_bind(DAT_RMR_HANDLE handle, DAT_LMR_HANDLE lmr, const DAT_LMR_TRIPLET* range,
                    DAT_MEM_PRIV_FLAGS privileges, DAT_VA_TYPE address_type, DAT_EP_HANDLE ep,
                    DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags, DAT_RMR_CONTEXT* context) {
  return with<Rmr>(handle, [&](Rmr& rmr) {
    // The triplet names the LMR too, and an unbind needs none.
    if (range != nullptr && range->segment_length != 0 &&
        find<core::Lmr>(rmr.ia(), lmr, Subtype::kLmr).extent().context != range->lmr_context) {
      throw bad_argument(3);
    }
    check_address_type(address_type, 5);
    bind_rmr(rmr, {range, privileges, ep, cookie, flags, context, 3, 8});
  });
}

DAT_RETURN csp_create(DAT_IA_HANDLE handle, DAT_COMM* comm, DAT_IA_ADDRESS_PTR address,
                      DAT_EVD_HANDLE evd, DAT_CSP_HANDLE* result) {
  return with<core::Ia>(handle, [&](core::Ia& ia) {
    if (comm == nullptr) throw bad_argument(2);
    if ((comm->domain != AF_INET && comm->domain != AF_INET6) || comm->type != SOCK_STREAM ||
        (comm->protocol != 0 && comm->protocol != IPPROTO_TCP)) {
      throw Status{core::Type::kCommNotSupported};
    }
    const verbs::Address local = checked_address(address, 3);
    if (local.family() != comm->domain) throw core::bad_address(Subtype::kAddressMalformed);
    const ServicePoint::Terms terms{Kind::kCsp, local, 0, &find_request_evd(ia, evd)};
    if (result == nullptr) throw bad_argument(5);
    *result = ia.create<ServicePoint>(terms).handle();
  });
}

DAT_RETURN csp_query(DAT_CSP_HANDLE handle, DAT_CSP_PARAM_MASK mask, DAT_CSP_PARAM* result) {
  static DAT_COMM over_ipv4{AF_INET, SOCK_STREAM, IPPROTO_TCP};
  static DAT_COMM over_ipv6{AF_INET6, SOCK_STREAM, IPPROTO_TCP};
  return with<ServicePoint>(handle, Kind::kCsp, [&](ServicePoint& point) {
    check_query(mask, DAT_CSP_FIELD_ALL, result);
    *result = {consumer_handle(point.ia()),
               point.address().family() == AF_INET ? &over_ipv4 : &over_ipv6, point.address().get(),
               point.evd().handle()};
  });
}

DAT_RETURN csp_free(DAT_CSP_HANDLE handle) { return free_object(handle, Kind::kCsp, std::nullopt); }

DAT_RETURN ep_common_connect(DAT_EP_HANDLE handle, DAT_IA_ADDRESS_PTR address, DAT_TIMEOUT timeout,
                             DAT_COUNT size, DAT_PVOID data) {
  return with<Ep>(handle, [&](Ep& ep) {
    const verbs::Address remote = checked_address(address, 2);
    check_timeout(timeout, 3);
    ep.connection().connect({remote, remote.port()}, timeout, checked_private_data(size, data, 4));
  });
}

DAT_RETURN ep_post_send_with_invalidate(DAT_EP_HANDLE handle, DAT_COUNT count,
                                        DAT_LMR_TRIPLET* local, DAT_DTO_COOKIE cookie,
                                        DAT_COMPLETION_FLAGS flags, DAT_BOOLEAN invalidates,
                                        DAT_RMR_CONTEXT context) {
  core::Request request{
      .operation = core::Operation::kSend,
      .cookie = cookie.as_64,
      .flags = flags,
      .invalidate = invalidates != DAT_FALSE ? std::optional(context) : std::nullopt,
      .positions = {.count = 2, .local = 3, .flags = 5}};
  return post(handle, count, local, request);
}

// Verbs reads only into local keys, so this finds the LMR behind a remote context of our own.
Status resolve_sink(core::Ia& ia, core::Segment& sink) {
  core::Binding binding;
  if (const Rmr* rmr = Rmr::with_context(ia, sink.context)) {
    binding = rmr->binding();
  } else {
    ia.for_each<core::Lmr>([&](core::Lmr& lmr) {
      if (lmr.remote_context() == sink.context) binding = {&lmr, lmr.extent(), lmr.privileges()};
    });
  }
  if ((binding.privileges & core::privilege::kRemoteWrite) == 0) {
    return {core::Type::kPrivilegesViolation, Subtype::kPrivilegesRdmaRead};
  }
  if (!binding.range.contains(sink)) return bad_argument(2);
  sink.context = binding.lmr->extent().context;
  return kSuccess;
}

DAT_RETURN ep_post_rdma_read_to_rmr(DAT_EP_HANDLE handle, const DAT_RMR_TRIPLET* local,
                                    DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                    DAT_COMPLETION_FLAGS flags) {
  return with<Ep>(handle, [&](Ep& ep) {
    if (local == nullptr) return bad_argument(2);
    if (remote == nullptr) return bad_argument(4);
    core::Segment sink = segment_of(*local);
    if (const Status status = resolve_sink(ep.ia(), sink); status.failed()) return status;
    return ep.transfers().post({.operation = core::Operation::kRead,
                                .local = {&sink, 1},
                                .cookie = cookie.as_64,
                                .flags = flags,
                                .remote = segment_of(*remote),
                                .positions = {.count = 2, .local = 2, .remote = 4, .flags = 5}});
  });
}

DAT_RETURN cno_fd_create(DAT_IA_HANDLE handle, DAT_FD* fd, DAT_CNO_HANDLE* result) {
  return with<core::Ia>(handle, [&](core::Ia& ia) {
    if (fd == nullptr) throw bad_argument(2);
    if (result == nullptr) throw bad_argument(3);
    const auto& cno = ia.create<core::Cno>(core::Cno::WithDescriptor());
    *fd = cno.descriptor().value_or(-1);
    *result = cno.handle();
  });
}

DAT_RETURN cno_trigger(DAT_CNO_HANDLE handle, DAT_EVD_HANDLE* result) {
  if (result != nullptr) return cno_wait(handle, 0, result);
  return with<core::Cno>(handle, [](core::Cno&) { return bad_argument(2); });
}

// Without multipath, no adapter can stand in for another.
DAT_RETURN ia_ha_related(DAT_IA_HANDLE handle, DAT_NAME_PTR other, DAT_BOOLEAN* related) {
  return with<core::Ia>(handle, [&](core::Ia&) {
    if (other == nullptr) throw bad_argument(2);
    if (related == nullptr) throw bad_argument(3);
    *related = DAT_FALSE;
  });
}

}  // namespace

void add_version_calls(DAT_PROVIDER& table) {
  table.cr_reject_func = cr_reject;
  table.lmr_create_func = lmr_create;
  table.rmr_bind_func = rmr_bind;
  table.rmr_create_for_ep_func = rmr_create_for_ep;
  table.csp_create_func = csp_create;
  table.csp_query_func = csp_query;
  table.csp_free_func = csp_free;
  table.ep_common_connect_func = ep_common_connect;
  table.ep_post_send_with_invalidate_func = ep_post_send_with_invalidate;
  table.ep_post_rdma_read_to_rmr_func = ep_post_rdma_read_to_rmr;
  table.cno_fd_create_func = cno_fd_create;
  table.cno_trigger_func = cno_trigger;
  table.ia_ha_related_func = ia_ha_related;
  table.handle_extendedop_func = extended_operation;
}

}  // namespace daplrxe::front
