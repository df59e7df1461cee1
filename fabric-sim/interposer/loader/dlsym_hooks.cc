// Hooks on dlopen and dlsym. A program that loads libibverbs, librdmacm or libdat itself asks that
// library's handle for its functions, which would pass us by; it is given our hooks instead.
//
// This file is built on its own, optimised and without sanitizers, for two reasons. libc answers
// RTLD_NEXT and searches for libraries by the return address, so those must be tail calls. And the
// sanitizers' runtimes call dlsym while they start, before even strcmp is safe to call.
#include <dlfcn.h>
#include <elf.h>
#include <link.h>

#include <cstdint>
#include <cstring>

#include "interposer/check/heap_hooks.h"
#include "interposer/loader/deep_binding.h"
#include "interposer/loader/elf.h"
#include "interposer/loader/next.h"

namespace fabric::interposer {
namespace {

// Were they not noexcept, a call from a noexcept hook could not be a tail call.
using Dlopen = void* (*)(const char*, int) noexcept;
using Dlsym = void* (*)(void*, const char*) noexcept;
using Dlvsym = void* (*)(void*, const char*, const char*) noexcept;

// Whether `text` starts with `prefix`; with `whole`, whether it is nothing more.
bool begins(const char* text, const char* prefix, bool whole = false) {
  for (; *prefix != '\0'; ++text, ++prefix) {
    if (*text != *prefix) return false;
  }
  return !whole || *text == '\0';
}

// The function's address in one loaded object, through its GNU hash table.
void* defined_in(const link_map& object, const char* name) {
  const auto* table = dynamic_table<std::uint32_t>(object, DT_GNU_HASH);
  const auto* symbols = dynamic_table<ElfW(Sym)>(object, DT_SYMTAB);
  const auto* strings = dynamic_table<char>(object, DT_STRTAB);
  if (table == nullptr || symbols == nullptr || strings == nullptr) return nullptr;

  const std::uint32_t bucket_count = table[0];
  const std::uint32_t first_symbol = table[1];
  const std::uint32_t* buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof(*table));
  const std::uint32_t* chains = buckets + bucket_count;
  if (bucket_count == 0) return nullptr;

  std::uint32_t hash = 5381;
  for (const char* c = name; *c != '\0'; ++c) hash = hash * 33 + static_cast<unsigned char>(*c);
  for (std::uint32_t i = buckets[hash % bucket_count]; i != 0 && i >= first_symbol; ++i) {
    const ElfW(Sym)& symbol = symbols[i];
    if (symbol.st_shndx != SHN_UNDEF && begins(strings + symbol.st_name, name, true)) {
      return reinterpret_cast<void*>(object.l_addr + symbol.st_value);
    }
    if ((chains[i - first_symbol] & 1) != 0) break;
  }
  return nullptr;
}

const link_map* this_object() {
  const link_map* object = _r_debug.r_map;
  while (object != nullptr && object->l_ld != _DYNAMIC) object = object->l_next;
  return object;
}

// What dlsym(RTLD_NEXT) would say, had we not taken its place.
template <typename Function>
Function beneath(Function& known, const char* name) {
  Function function = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (function != nullptr) return function;
  const link_map* object = this_object();
  while (function == nullptr && object != nullptr && (object = object->l_next) != nullptr) {
    function = reinterpret_cast<Function>(defined_in(*object, name));
  }
  __atomic_store_n(&known, function, __ATOMIC_RELAXED);
  return function;
}

Dlopen known_dlopen = nullptr;
Dlsym known_dlsym = nullptr;
Dlvsym known_dlvsym = nullptr;
[[gnu::noinline]] Dlopen libc_dlopen() { return beneath(known_dlopen, "dlopen"); }
[[gnu::noinline]] Dlsym libc_dlsym() { return beneath(known_dlsym, "dlsym"); }
[[gnu::noinline]] Dlvsym libc_dlvsym() { return beneath(known_dlvsym, "dlvsym"); }

bool is_rdma_name(const char* name) {
  return begins(name, "ibv_") || begins(name, "_ibv_") || begins(name, "rdma_") ||
         begins(name, "dat_");
}

[[gnu::noinline]] bool may_pass_us_by(void* handle, const char* name, void* caller) {
  if (handle == RTLD_DEFAULT || handle == RTLD_NEXT) return false;
  if (objects_before_deep_load != 0) rebind_deep_loads();
  if (!is_rdma_name(name)) return false;
  // Our two libraries ask in order to get at what lies beneath them.
  Dl_info info;
  return dladdr(caller, &info) == 0 || std::strstr(info.dli_fname, "libfabric-sim-") == nullptr;
}

// Our hook for the function that the program has found; that function itself if we have none.
[[gnu::noinline]] void* hook_for(void* found, void* handle, const char* name) {
  const link_map* self = this_object();
  if (found == nullptr || self == nullptr || defined_in(*self, name) == nullptr) return found;

  void* hook = nullptr;
  if (begins(name, "dat_")) {
    void* own = dlopen(self->l_name, RTLD_LAZY | RTLD_NOLOAD);
    for (const Library library : {Library::kDat1, Library::kDat2}) {
      const char* version = version_of(library);
      if (own != nullptr && libc_dlvsym()(handle, name, version) == found) {
        hook = libc_dlvsym()(own, name, version);
      }
    }
  } else if (libc_dlsym()(handle, name) == found) {  // else an older form, with other structures
    hook = defined_in(*self, name);
  }
  dlerror();  // the program's lookup succeeded, whatever became of ours
  return hook != nullptr ? hook : found;
}

// Were it inlined, Clang would make one call of this and the hook's own, and that no tail call.
[[gnu::noinline]] void* look_up(void* handle, const char* name,
                                const char* version = nullptr) noexcept {
  void* const found =
      version != nullptr ? libc_dlvsym()(handle, name, version) : libc_dlsym()(handle, name);
  return hook_for(found, handle, name);
}

}  // namespace

void* hook_named(void* handle, const char* name) {
  if (begins(name, "dat_")) return look_up(handle, name);
  for (const link_map* object = this_object(); object != nullptr; object = object->l_next) {
    if (std::strstr(object->l_name, "libfabric-sim-") == nullptr) break;
    if (void* hook = defined_in(*object, name)) return hook;
  }
  return nullptr;
}

FABRIC_HOOK void* dlopen(const char* path, int flags) noexcept {
  if ((flags & RTLD_NOLOAD) == 0) check::before_dlopen(path);
  if ((flags & RTLD_DEEPBIND) != 0) expect_deep_load();
  return libc_dlopen()(path, flags);
}

FABRIC_HOOK void* dlsym(void* handle, const char* name) noexcept {
  if (may_pass_us_by(handle, name, __builtin_return_address(0))) return look_up(handle, name);
  return libc_dlsym()(handle, name);
}

FABRIC_HOOK void* dlvsym(void* handle, const char* name, const char* version) noexcept {
  if (may_pass_us_by(handle, name, __builtin_return_address(0)))
    return look_up(handle, name, version);
  return libc_dlvsym()(handle, name, version);
}

}  // namespace fabric::interposer
