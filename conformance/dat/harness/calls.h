// DAT's calls as the tests make them: dat::pz_free(pz) is dat_pz_free(pz), observed for the
// coverage matrix, and giving a Result.
#pragma once

#include "harness/check.h"
#include "harness/observations.h"

// Each slot of the provider table that takes a handle first, with that handle's kind.
// clang-format off
#define SUITE_CALLS_OF_1_2(X) \
  X(ia_query, IA) X(ia_close, IA) X(set_consumer_context, ANY) X(get_consumer_context, ANY) \
  X(get_handle_type, ANY) X(cno_create, IA) X(cno_modify_agent, CNO) X(cno_query, CNO) \
  X(cno_free, CNO) X(cno_wait, CNO) X(cr_query, CR) X(cr_accept, CR) X(cr_reject, CR) \
  X(cr_handoff, CR) X(evd_create, IA) X(evd_query, EVD) X(evd_modify_cno, EVD) \
  X(evd_enable, EVD) X(evd_disable, EVD) X(evd_wait, EVD) X(evd_resize, EVD) X(evd_post_se, EVD) \
  X(evd_dequeue, EVD) X(evd_free, EVD) X(ep_create, IA) X(ep_query, EP) X(ep_modify, EP) \
  X(ep_connect, EP) X(ep_dup_connect, EP) X(ep_disconnect, EP) X(ep_post_send, EP) \
  X(ep_post_recv, EP) X(ep_post_rdma_read, EP) X(ep_post_rdma_write, EP) X(ep_get_status, EP) \
  X(ep_free, EP) X(lmr_create, IA) X(lmr_query, LMR) X(lmr_free, LMR) X(rmr_create, PZ) \
  X(rmr_query, RMR) X(rmr_bind, RMR) X(rmr_free, RMR) X(psp_create, IA) X(psp_query, PSP) \
  X(psp_free, PSP) X(rsp_create, IA) X(rsp_query, RSP) X(rsp_free, RSP) X(pz_create, IA) \
  X(pz_query, PZ) X(pz_free, PZ) X(psp_create_any, IA) X(ep_reset, EP) \
  X(evd_set_unwaitable, EVD) X(evd_clear_unwaitable, EVD) X(lmr_sync_rdma_read, IA) \
  X(lmr_sync_rdma_write, IA) X(ep_create_with_srq, IA) X(ep_recv_query, EP) \
  X(ep_set_watermark, EP) X(srq_create, IA) X(srq_free, SRQ) X(srq_post_recv, SRQ) \
  X(srq_query, SRQ) X(srq_resize, SRQ) X(srq_set_lw, SRQ)
#if SUITE_DAT == 2
#define SUITE_CALLS_OF_2_0(X) \
  X(csp_create, IA) X(csp_query, CSP) X(csp_free, CSP) X(ep_common_connect, EP) \
  X(rmr_create_for_ep, PZ) X(ep_post_send_with_invalidate, EP) X(ep_post_rdma_read_to_rmr, EP) \
  X(cno_fd_create, IA) X(cno_trigger, CNO) X(ia_ha_related, IA)
#else
#define SUITE_CALLS_OF_2_0(X)
#endif
// clang-format on

namespace conformance {

// The provider's own pointer for a handle. libdat2 gives consumers an index in place of an IA's.
DAT_HANDLE provider_handle(DAT_HANDLE handle);
const DAT_PROVIDER& table_of(DAT_HANDLE handle);

template <typename Function>
struct Call;

template <typename... Arguments>
struct Call<DAT_RETURN (*)(DAT_HANDLE, Arguments...)> {
  using Function = DAT_RETURN (*)(DAT_HANDLE, Arguments...);

  const char* name;
  Function DAT_PROVIDER::*slot;
  Function wrapper;  // null for the slots of 2.0, which Debian's libdat2 does not export

  Result operator()(DAT_HANDLE handle, Arguments... arguments, Where where = {}) const {
    if (!wrapper) return through(table_of(handle), provider_handle(handle), arguments..., where);
    const DAT_RETURN status = wrapper(handle, arguments...);
    // libdat refuses null handles and unknown IAs by itself, which says nothing of the provider.
    if (handle && DAT_GET_SUBTYPE(status) != DAT_INVALID_HANDLE_IA) observe_return(name, status);
    return {name, status, where};
  }

  // Past libdat, as the redirection macros go.
  Result through(const DAT_PROVIDER& table, DAT_HANDLE handle, Arguments... arguments,
                 Where where = {}) const {
    if (!(table.*slot)) fail(std::string(name) + " has an empty slot", where);
    const DAT_RETURN status = (table.*slot)(handle, arguments...);
    observe_return(name, status);
    return {name, status, where};
  }

  Result with_zeros(const DAT_PROVIDER& table, DAT_HANDLE handle, Where where = {}) const {
    return through(table, handle, Arguments{}..., where);
  }
};

namespace dat {

// NOLINTBEGIN(bugprone-macro-parentheses): `call` is the name being declared
#define SUITE_CALL(call, wrapper)                                  \
  inline constexpr Call<decltype(DAT_PROVIDER::call##_func)> call{ \
      "dat_" #call, &DAT_PROVIDER::call##_func, wrapper};
// NOLINTEND(bugprone-macro-parentheses)
#define SUITE_WRAPPED_CALL(call, kind) SUITE_CALL(call, ::dat_##call)
#define SUITE_TABLE_CALL(call, kind) SUITE_CALL(call, nullptr)
SUITE_CALLS_OF_1_2(SUITE_WRAPPED_CALL)
SUITE_CALLS_OF_2_0(SUITE_TABLE_CALL)

// Opens the IA under test.
Result ia_open(DAT_COUNT async_qlen, DAT_EVD_HANDLE* async_evd, DAT_IA_HANDLE* ia,
               Where where = {});

// For a call that the test has made itself: the registry's, and the dat_ib_* macros.
Result observed(const char* call, DAT_RETURN status, Where where = {});
inline Result extension(DAT_RETURN status, Where where = {}) {
  return observed("dat_extension_op", status, where);
}

}  // namespace dat
}  // namespace conformance
