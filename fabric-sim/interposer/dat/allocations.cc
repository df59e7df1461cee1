// `fail call=malloc`: the allocations that a DAT provider makes, and nobody else's. A hook on
// malloc itself would sit under every process of the run, and fight sanitizers and allocators for
// the place. So when a provider registers, we redirect its own references to the allocator.
#include <dlfcn.h>

#include <cstring>
#include <new>

#include "interposer/dat/abi.h"
#include "interposer/loader/imports.h"

namespace fabric::interposer {
namespace {

bool allocation_fails() {
  constexpr CallInfo kMalloc("malloc");
  if (!run().listens(rules::Point::kCall) || Unobserved::active() || provoke(kMalloc) == 0) {
    return false;
  }
  record_failure(kMalloc, {.forged = true}, ENOMEM);
  errno = ENOMEM;
  return true;
}

// By the provider's C++ library, whose handlers will catch it; ours is private.
[[noreturn]] void throw_bad_alloc() {
  if (void* library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD)) {
    if (void* thrower = dlsym(library, "_ZSt17__throw_bad_allocv")) {
      reinterpret_cast<void (*)()>(thrower)();
    }
  }
  throw std::bad_alloc();
}

enum class Refusal : std::uint8_t { kNull, kErrno, kThrow };

template <SymbolName name, Refusal refusal, typename Result, typename... Arguments>
struct Allocator {
  static inline constinit std::atomic<void*> real{nullptr};

  static Result call(Arguments... arguments) {
    if (allocation_fails()) {
      if constexpr (refusal == Refusal::kThrow) throw_bad_alloc();
      if constexpr (refusal == Refusal::kErrno) return ENOMEM;
      return {};
    }
    return reinterpret_cast<decltype(&call)>(real.load(std::memory_order_relaxed))(arguments...);
  }

  // libdat loads a provider with RTLD_NOW, so the slot holds the function itself.
  static void redirect(const char* symbol, void** slot) {
    void* const ours = reinterpret_cast<void*>(&call);
    if (std::strcmp(symbol, name.text) != 0 || *slot == ours) return;
    real = *slot;
    redirect_import(slot, ours);
  }
};

void redirect_slot(const char* symbol, void** slot) {
  using enum Refusal;
  using Size = std::size_t;
  Allocator<"malloc", kNull, void*, Size>::redirect(symbol, slot);
  Allocator<"calloc", kNull, void*, Size, Size>::redirect(symbol, slot);
  Allocator<"realloc", kNull, void*, void*, Size>::redirect(symbol, slot);
  Allocator<"aligned_alloc", kNull, void*, Size, Size>::redirect(symbol, slot);
  Allocator<"posix_memalign", kErrno, int, void**, Size, Size>::redirect(symbol, slot);
  // operator new: plain, for an array, aligned, and nothrow.
  Allocator<"_Znwm", kThrow, void*, Size>::redirect(symbol, slot);
  Allocator<"_Znam", kThrow, void*, Size>::redirect(symbol, slot);
  Allocator<"_ZnwmSt11align_val_t", kThrow, void*, Size, Size>::redirect(symbol, slot);
  Allocator<"_ZnamSt11align_val_t", kThrow, void*, Size, Size>::redirect(symbol, slot);
  Allocator<"_ZnwmRKSt9nothrow_t", kNull, void*, Size, const void*>::redirect(symbol, slot);
  Allocator<"_ZnamRKSt9nothrow_t", kNull, void*, Size, const void*>::redirect(symbol, slot);
}

void redirect_allocations(const ProviderTable& provider) {
  Dl_info info;
  link_map* object = nullptr;
  if (dladdr1(provider.ia_open, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0 ||
      object->l_name[0] == '\0') {  // the program is its own provider
    return;
  }
  for_each_import(*object, redirect_slot);
}

template <Abi abi>
DAT_RETURN add_provider(const ProviderTable* provider, const void* info) {
  const auto next = reinterpret_cast<decltype(&add_provider<abi>)>(
      next_address<"dat_registry_add_provider", find_in<abi>>());
  const DAT_RETURN result = next(provider, info);
  if (result == DAT_SUCCESS && current_run() != nullptr) redirect_allocations(*provider);
  return result;
}

}  // namespace

asm(".symver fabric_add_provider1, dat_registry_add_provider@DAT_1.2");
FABRIC_HOOK DAT_RETURN fabric_add_provider1(const ProviderTable* provider, const void* info) {
  return add_provider<Abi::kDat1>(provider, info);
}

asm(".symver fabric_add_provider2, dat_registry_add_provider@@DAT_2.0");
FABRIC_HOOK DAT_RETURN fabric_add_provider2(const ProviderTable* provider, const void* info) {
  return add_provider<Abi::kDat2>(provider, info);
}

}  // namespace fabric::interposer
