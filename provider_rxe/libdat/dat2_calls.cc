// The calls that DAT 2.0 added, and those whose arguments it changed.
#include <optional>

#include "libdat/registry.h"

using namespace daplrxe::libdat;

namespace {

// There is no handle yet, so the provider is given the IA's name in its place, and the arguments
// that follow the name. The first of those is where it puts the new handle.
DAT_RETURN open_for_extension(DAT_EXTENDED_OP operation, va_list& arguments) {
  const char* const name = va_arg(arguments, const char*);
  va_list ahead;
  va_copy(ahead, arguments);
  DAT_IA_HANDLE* const ia = va_arg(ahead, DAT_IA_HANDLE*);
  va_end(ahead);
  if (!is_ia_name(name)) return bad_argument(DAT_INVALID_ARG3);
  if (!ia) return bad_argument(DAT_INVALID_ARG4);

  const auto open = [&](const DAT_PROVIDER& provider, DAT_NAME_PTR entry, DAT_IA_HANDLE* opened) {
    if (!provider.handle_extendedop_func) return failure(DAT_NOT_IMPLEMENTED);
    const DAT_RETURN status = provider.handle_extendedop_func(entry, operation, arguments);
    if (status == DAT_SUCCESS) *opened = *ia;
    return status;
  };
  return with_registry([&](Registry& registry) {
    return registry.open({name, DAT_VERSION_MAJOR, DAT_VERSION_MINOR, false}, *ia, open);
  });
}

DAT_RETURN extension_op(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list& arguments) {
  if (operation == DAT_OPEN_EXTENSION_BASE) return open_for_extension(operation, arguments);
  const auto call = [&](const DAT_PROVIDER& provider) {
    if (!provider.handle_extendedop_func) return failure(DAT_NOT_IMPLEMENTED);
    return provider.handle_extendedop_func(handle, operation, arguments);
  };
  if (operation == DAT_CLOSE_EXTENSION_BASE) {
    return with_registry([&](Registry& registry) { return registry.close(handle, call); });
  }
  if (!handle) return failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1);
  return call(*DAT_HANDLE_TO_PROVIDER(handle));
}

// Sets `related` to what the provider of `name` says of `other`, if it can tell.
DAT_RETURN ask_about(DAT_NAME_PTR name, DAT_NAME_PTR other, std::optional<bool>& related) {
  DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
  DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
  const DAT_RETURN status = dat_ia_open(name, 1, &async_evd, &ia);
  if (status != DAT_SUCCESS) return status;
  DAT_BOOLEAN answer = DAT_FALSE;
  if (dispatch<DAT_INVALID_HANDLE_IA>(&DAT_PROVIDER::ia_ha_related_func, ia, other, &answer) ==
      DAT_SUCCESS) {
    related = answer != DAT_FALSE;
  }
  return dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
}

}  // namespace

DAT_RETURN dat_extension_op(DAT_HANDLE handle, DAT_EXTENDED_OP operation, ...) {
  va_list arguments;
  va_start(arguments, operation);
  const DAT_RETURN status = extension_op(handle, operation, arguments);
  va_end(arguments);
  return status;
}

DAT_RETURN dat_registry_providers_related(DAT_NAME_PTR first, DAT_NAME_PTR second,
                                          DAT_HA_RELATIONSHIP* relationship) {
  if (!is_ia_name(first)) return bad_argument(DAT_INVALID_ARG1);
  if (!is_ia_name(second)) return bad_argument(DAT_INVALID_ARG2);
  if (!relationship) return bad_argument(DAT_INVALID_ARG3);
  std::optional<bool> one;
  std::optional<bool> other;
  DAT_RETURN status = ask_about(first, second, one);
  if (status == DAT_SUCCESS) status = ask_about(second, first, other);
  if (status != DAT_SUCCESS) return status;
  const bool yes = one == true || other == true;
  const bool no = one == false || other == false;
  *relationship = yes && no ? DAT_HA_CONFLICTING
                  : yes     ? DAT_HA_TRUE
                  : no      ? DAT_HA_FALSE
                            : DAT_HA_UNKNOWN;
  return DAT_SUCCESS;
}

DAT_RETURN dat_lmr_create(DAT_IA_HANDLE ia, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION region,
                          DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
                          DAT_VA_TYPE va_type, DAT_LMR_HANDLE* lmr, DAT_LMR_CONTEXT* lmr_context,
                          DAT_RMR_CONTEXT* rmr_context, DAT_VLEN* registered_size,
                          DAT_VADDR* registered_address) {
  return dispatch<DAT_INVALID_HANDLE_IA>(&DAT_PROVIDER::lmr_create_func, ia, type, region, length,
                                         pz, privileges, va_type, lmr, lmr_context, rmr_context,
                                         registered_size, registered_address);
}

DAT_RETURN dat_rmr_bind(DAT_RMR_HANDLE rmr, DAT_LMR_HANDLE lmr, const DAT_LMR_TRIPLET* segment,
                        DAT_MEM_PRIV_FLAGS privileges, DAT_VA_TYPE va_type, DAT_EP_HANDLE ep,
                        DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                        DAT_RMR_CONTEXT* context) {
  return dispatch<DAT_INVALID_HANDLE_RMR>(&DAT_PROVIDER::rmr_bind_func, rmr, lmr, segment,
                                          privileges, va_type, ep, cookie, flags, context);
}

DAT_RETURN dat_cr_reject(DAT_CR_HANDLE cr, DAT_COUNT private_data_size, DAT_PVOID private_data) {
  return dispatch<DAT_INVALID_HANDLE_CR>(&DAT_PROVIDER::cr_reject_func, cr, private_data_size,
                                         private_data);
}

DAT_RETURN dat_csp_create(DAT_IA_HANDLE ia, DAT_COMM* comm, DAT_IA_ADDRESS_PTR address,
                          DAT_EVD_HANDLE evd, DAT_CSP_HANDLE* csp) {
  return dispatch<DAT_INVALID_HANDLE_IA>(&DAT_PROVIDER::csp_create_func, ia, comm, address, evd,
                                         csp);
}

DAT_RETURN dat_csp_query(DAT_CSP_HANDLE csp, DAT_CSP_PARAM_MASK mask, DAT_CSP_PARAM* param) {
  return dispatch<DAT_INVALID_HANDLE_CSP>(&DAT_PROVIDER::csp_query_func, csp, mask, param);
}

DAT_RETURN dat_csp_free(DAT_CSP_HANDLE csp) {
  return dispatch<DAT_INVALID_HANDLE_CSP>(&DAT_PROVIDER::csp_free_func, csp);
}

DAT_RETURN dat_ep_common_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address, DAT_TIMEOUT timeout,
                                 DAT_COUNT private_data_size, DAT_PVOID private_data) {
  return dispatch<DAT_INVALID_HANDLE_EP>(&DAT_PROVIDER::ep_common_connect_func, ep, address,
                                         timeout, private_data_size, private_data);
}

DAT_RETURN dat_rmr_create_for_ep(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE* rmr) {
  return dispatch<DAT_INVALID_HANDLE_PZ>(&DAT_PROVIDER::rmr_create_for_ep_func, pz, rmr);
}

DAT_RETURN dat_ep_post_send_with_invalidate(DAT_EP_HANDLE ep, DAT_COUNT count,
                                            DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                            DAT_COMPLETION_FLAGS flags, DAT_BOOLEAN invalidates,
                                            DAT_RMR_CONTEXT context) {
  return dispatch<DAT_INVALID_HANDLE_EP>(&DAT_PROVIDER::ep_post_send_with_invalidate_func, ep,
                                         count, segments, cookie, flags, invalidates, context);
}

DAT_RETURN dat_ep_post_rdma_read_to_rmr(DAT_EP_HANDLE ep, const DAT_RMR_TRIPLET* local,
                                        DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                        DAT_COMPLETION_FLAGS flags) {
  return dispatch<DAT_INVALID_HANDLE_EP>(&DAT_PROVIDER::ep_post_rdma_read_to_rmr_func, ep, local,
                                         cookie, remote, flags);
}

DAT_RETURN dat_cno_fd_create(DAT_IA_HANDLE ia, DAT_FD* fd, DAT_CNO_HANDLE* cno) {
  return dispatch<DAT_INVALID_HANDLE_IA>(&DAT_PROVIDER::cno_fd_create_func, ia, fd, cno);
}

DAT_RETURN dat_cno_trigger(DAT_CNO_HANDLE cno, DAT_EVD_HANDLE* evd) {
  return dispatch<DAT_INVALID_HANDLE_CNO>(&DAT_PROVIDER::cno_trigger_func, cno, evd);
}
