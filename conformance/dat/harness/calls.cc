// The calls that do not fit the pattern of the rest.
#include "harness/calls.h"

#include "harness/settings.h"

// Both registries export this, and neither declares it.
extern "C" DAT_RETURN dats_get_ia_handle(DAT_IA_HANDLE ia, DAT_IA_HANDLE* other_form);

namespace conformance {

DAT_HANDLE provider_handle(DAT_HANDLE handle) {
  constexpr uintptr_t kLowestPointer = 4096;
  if (reinterpret_cast<uintptr_t>(handle) < kLowestPointer) dats_get_ia_handle(handle, &handle);
  return handle;
}

const DAT_PROVIDER& table_of(DAT_HANDLE handle) {
  return *DAT_HANDLE_TO_PROVIDER(provider_handle(handle));
}

Result dat::ia_open(DAT_COUNT async_qlen, DAT_EVD_HANDLE* async_evd, DAT_IA_HANDLE* ia,
                    Where where) {
  return observed("dat_ia_open", dat_ia_open(settings.ia.data(), async_qlen, async_evd, ia), where);
}

Result dat::observed(const char* call, DAT_RETURN status, Where where) {
  observe_return(call, status);
  return {call, status, where};
}

}  // namespace conformance
