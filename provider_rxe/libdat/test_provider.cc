// The smallest provider that the registry can load, for its tests. The IA parameters choose how it
// misbehaves, and it narrates on standard error.
#include <cstdio>
#include <string>

#include "dat_registry.h"

namespace {

DAT_PROVIDER table;
std::string parameters;

}  // namespace

DAT_EXPORT void dat_provider_init(const DAT_PROVIDER_INFO* info, const char* ia_parameters) {
  std::fprintf(stderr, "init(%s) ", ia_parameters);
  parameters = ia_parameters;
  table.ia_open_func = [](DAT_NAME_PTR, DAT_COUNT, DAT_EVD_HANDLE*, DAT_IA_HANDLE* ia) {
    if (parameters == "no device") return DAT_RETURN{DAT_CLASS_ERROR | DAT_INTERNAL_ERROR};
    *ia = new DAT_PROVIDER*(&table);
    return DAT_RETURN{DAT_SUCCESS};
  };
  table.ia_close_func = [](DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags) {
    if (flags != DAT_CLOSE_ABRUPT_FLAG) return DAT_RETURN{DAT_CLASS_ERROR | DAT_INVALID_STATE};
    delete static_cast<DAT_PROVIDER**>(ia);
    return DAT_RETURN{DAT_SUCCESS};
  };
  table.pz_create_func = [](DAT_IA_HANDLE ia, DAT_PZ_HANDLE* pz) {
    *pz = ia;
    return DAT_RETURN{DAT_SUCCESS};
  };
  if (parameters != "shy") dat_registry_add_provider(&table, info);
}

DAT_EXPORT void dat_provider_fini(const DAT_PROVIDER_INFO* info) {
  std::fputs("fini ", stderr);
  dat_registry_remove_provider(&table, info);
}
