// Finds where a library's code lies.
#include "interposer/loader/callers.h"

#include <dlfcn.h>
#include <link.h>

#include <span>

namespace fabric::interposer {

Extent code_of(const dl_phdr_info& object) {
  Extent code;
  for (const ElfW(Phdr) & segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    if (code.end == 0) code.start = object.dlpi_addr + segment.p_vaddr;
    code.end = object.dlpi_addr + segment.p_vaddr + segment.p_memsz;
  }
  return code;
}

Extent find_library(std::string_view name) {
  struct Search {
    std::string_view name;
    Extent found;
  } search{name, {}};
  const auto examine = [](dl_phdr_info* object, std::size_t, void* data) {
    auto& [wanted, found] = *static_cast<Search*>(data);
    if (std::string_view(object->dlpi_name).find(wanted) == std::string_view::npos) return 0;
    found = code_of(*object);
    return 1;
  };
  dl_iterate_phdr(examine, &search);
  return search.found;
}

void locate_cm() {
  if (cm_is_located()) return;
  const Extent extent = find_library("/librdmacm.so");
  // The handle is never closed, so that the library stays where it is.
  if (extent.end == 0 || dlopen("librdmacm.so.1", RTLD_LAZY | RTLD_NOLOAD) == nullptr) return;
  cm_start = extent.start;
  cm_end = extent.end;
}

}  // namespace fabric::interposer
