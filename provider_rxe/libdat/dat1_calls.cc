// The calls whose arguments DAT 2.0 changed, as 1.2 has them.
#include "libdat/registry.h"

using daplrxe::libdat::dispatch;

DAT_RETURN dat_lmr_create(DAT_IA_HANDLE ia, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION region,
                          DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
                          DAT_LMR_HANDLE* lmr, DAT_LMR_CONTEXT* lmr_context,
                          DAT_RMR_CONTEXT* rmr_context, DAT_VLEN* registered_size,
                          DAT_VADDR* registered_address) {
  return dispatch<DAT_INVALID_HANDLE_IA>(&DAT_PROVIDER::lmr_create_func, ia, type, region, length,
                                         pz, privileges, lmr, lmr_context, rmr_context,
                                         registered_size, registered_address);
}

DAT_RETURN dat_rmr_bind(DAT_RMR_HANDLE rmr, const DAT_LMR_TRIPLET* segment,
                        DAT_MEM_PRIV_FLAGS privileges, DAT_EP_HANDLE ep, DAT_RMR_COOKIE cookie,
                        DAT_COMPLETION_FLAGS flags, DAT_RMR_CONTEXT* context) {
  return dispatch<DAT_INVALID_HANDLE_RMR>(&DAT_PROVIDER::rmr_bind_func, rmr, segment, privileges,
                                          ep, cookie, flags, context);
}

DAT_RETURN dat_cr_reject(DAT_CR_HANDLE cr) {
  return dispatch<DAT_INVALID_HANDLE_CR>(&DAT_PROVIDER::cr_reject_func, cr);
}
