// Points the relocations of deeply bound objects at our hooks.
#include "interposer/loader/deep_binding.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "interposer/loader/callers.h"
#include "interposer/loader/elf.h"

namespace fabric::interposer {
namespace {

struct LoadedObject {
  std::string path;
  Extent read_only;  // the pages that the loader has protected after filling them in
};

std::vector<LoadedObject> loaded_objects() {
  std::vector<LoadedObject> objects;
  const auto list = [](dl_phdr_info* object, std::size_t, void* all) {
    Extent pages;
    for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (segment.p_type != PT_GNU_RELRO) continue;
      const std::uintptr_t start = object->dlpi_addr + segment.p_vaddr;
      const std::uintptr_t page = getpagesize();
      pages = {start & -page, (start + segment.p_memsz) & -page};
    }
    static_cast<std::vector<LoadedObject>*>(all)->push_back({object->dlpi_name, pages});
    return 0;
  };
  dl_iterate_phdr(list, &objects);
  return objects;
}

void rebind(void* handle, Extent read_only) {
  const link_map* object = nullptr;
  dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&object));
  std::vector<std::pair<void**, void*>> changes;
  for_each_import(*object, [&](const char* name, void** slot) {
    if (void* hook = hook_named(handle, name)) changes.emplace_back(slot, hook);
  });

  const auto protect = [&](int access) {
    return mprotect(reinterpret_cast<void*>(read_only.start), read_only.end - read_only.start,
                    access) == 0;
  };
  // Two threads may have the same object to do. The loader is not called under this lock.
  static constinit std::mutex writing;
  const std::lock_guard lock(writing);
  if (!protect(PROT_READ | PROT_WRITE)) return;
  for (const auto& [slot, hook] : changes) *slot = hook;
  protect(PROT_READ);
}

}  // namespace

void expect_deep_load() noexcept {
  if (objects_before_deep_load == 0) objects_before_deep_load = loaded_objects().size();
}

void rebind_deep_loads() noexcept {
  const std::vector<LoadedObject> objects = loaded_objects();
  for (std::size_t i = std::exchange(objects_before_deep_load, 0); i < objects.size(); ++i) {
    // This also waits for a thread that is still loading the object.
    void* handle = dlopen(objects[i].path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) continue;
    rebind(handle, objects[i].read_only);
    dlclose(handle);
  }
}

}  // namespace fabric::interposer
