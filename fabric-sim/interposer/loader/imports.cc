#include "interposer/loader/imports.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <string>
#include <vector>

namespace fabric::interposer {

void for_each_object(const std::function<void(const link_map&, Extent)>& visit) {
  using Objects = std::vector<std::pair<std::string, Extent>>;
  Objects objects;
  const auto list = [](dl_phdr_info* object, std::size_t, void* data) {
    static_cast<Objects*>(data)->emplace_back(object->dlpi_name, code_of(*object));
    return 0;
  };
  dl_iterate_phdr(list, &objects);
  for (const auto& [name, code] : objects) {
    void* handle = dlopen(name.empty() ? nullptr : name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) continue;
    if (link_map* object = nullptr; dlinfo(handle, RTLD_DI_LINKMAP, &object) == 0) {
      visit(*object, code);
    }
    dlclose(handle);
  }
}

std::uint64_t objects_loaded() {
  std::uint64_t count = 0;
  const auto read = [](dl_phdr_info* object, std::size_t, void* data) {
    *static_cast<std::uint64_t*>(data) = object->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(read, &count);
  return count;
}

void redirect_import(void** slot, void* function) {
  const auto page_size = static_cast<std::uintptr_t>(getpagesize());
  void* page = reinterpret_cast<void*>(handle_of(slot) / page_size * page_size);
  if (mprotect(page, page_size, PROT_READ | PROT_WRITE) == 0) {
    __atomic_store_n(slot, function, __ATOMIC_RELEASE);
  }
}

}  // namespace fabric::interposer
