// The exported calls that the registry answers itself: argument checks, and the C boundary.
#include "libdat/registry.h"

using namespace daplrxe::libdat;

DAT_RETURN dat_ia_openv(DAT_IA_NAME name, DAT_COUNT async_qlen, DAT_EVD_HANDLE* async_evd,
                        DAT_IA_HANDLE* ia, DAT_UINT32 major, DAT_UINT32 minor,
                        DAT_BOOLEAN thread_safe) {
  if (!is_ia_name(name)) return bad_argument(DAT_INVALID_ARG1);
  if (!ia) return failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA);  // as other libdats answer
  return with_registry([&](Registry& registry) {
    return registry.open(
        {name, major, minor, thread_safe != DAT_FALSE}, *ia,
        [&](const DAT_PROVIDER& provider, DAT_NAME_PTR entry, DAT_IA_HANDLE* opened) {
          return provider.ia_open_func(entry, async_qlen, async_evd, opened);
        });
  });
}

DAT_RETURN dat_ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags) {
  return with_registry([&](Registry& registry) {
    return registry.close(
        ia, [&](const DAT_PROVIDER& provider) { return provider.ia_close_func(ia, flags); });
  });
}

DAT_RETURN dat_registry_add_provider(const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info) {
  if (!provider || !provider->ia_open_func) return bad_argument(DAT_INVALID_ARG1);
  if (!info) return bad_argument(DAT_INVALID_ARG2);
  return with_registry([&](Registry& registry) { return registry.add(*provider, key_of(*info)); });
}

DAT_RETURN dat_registry_remove_provider(const DAT_PROVIDER* provider,
                                        const DAT_PROVIDER_INFO* info) {
  if (!provider) return bad_argument(DAT_INVALID_ARG1);
  if (!info) return bad_argument(DAT_INVALID_ARG2);
  return with_registry([&](Registry& registry) { return registry.remove(key_of(*info)); });
}

DAT_RETURN dat_registry_list_providers(DAT_COUNT capacity, DAT_COUNT* count,
                                       DAT_PROVIDER_INFO* list[]) {
  if (!count) return bad_argument(DAT_INVALID_ARG2);
  return with_registry([&](Registry& registry) { return registry.list(capacity, *count, list); });
}

// OFA's libdats give consumers an index for an IA, and export this to turn an index into the
// provider's pointer and back; their provider calls it in every query. Ours gives consumers the
// pointer, so that handles in queries and events compare equal to it and the redirection macros
// work on it. What is left to do is the check.
DAT_EXPORT DAT_RETURN dats_get_ia_handle(DAT_IA_HANDLE ia, DAT_IA_HANDLE* provider_ia) {
  if (!provider_ia) return bad_argument(DAT_INVALID_ARG2);
  return with_registry([&](Registry& registry) -> DAT_RETURN {
    if (!registry.is_open(ia)) return failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA);
    *provider_ia = ia;
    return DAT_SUCCESS;
  });
}
