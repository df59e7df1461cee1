#include "interposer/check/heap_hooks.h"

#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include <cstdlib>

#include "interposer/check/claims.h"
#include "interposer/check/regions.h"
#include "interposer/loader/imports.h"

extern "C" {
void* __libc_calloc(std::size_t, std::size_t);
extern void* heap_break asm("__curbrk");

#define FABRIC_OF_SANITIZER [[gnu::weak, gnu::visibility("default")]]
FABRIC_OF_SANITIZER int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void*,
                                                                           std::size_t),
                                                                  void (*)(const volatile void*));
FABRIC_OF_SANITIZER int __sanitizer_get_ownership(const volatile void* block);
FABRIC_OF_SANITIZER std::size_t __sanitizer_get_allocated_size(const volatile void* block);
}

namespace fabric::interposer::check {
namespace {

// Until a registered block has been freed, allocation is of no interest.
constinit std::atomic<bool> any_block_freed{false};

struct KeptErrno {
  ~KeptErrno() { errno = value; }
  int value = errno;
};

std::uint64_t page_mask() { return static_cast<std::uint64_t>(getpagesize()) - 1; }

Range pages_around(Range range) {
  if (range.empty()) return {};
  return {range.start & ~page_mask(), (range.end + page_mask()) & ~page_mask()};
}

enum class Page : std::uint8_t { kUnmapped, kAbsent, kPresent };
Page page_at(std::uint64_t address) {
  const KeptErrno kept;
  unsigned char present = 0;
  if (mincore(reinterpret_cast<void*>(address & ~page_mask()), 1, &present) == 0) {
    return (present & 1) != 0 ? Page::kPresent : Page::kAbsent;
  }
  return errno == ENOMEM ? Page::kUnmapped : Page::kPresent;
}

bool concerns_us(Range range) { return may_be_registered(range) && has_state(); }

bool is_registered(Range range) {
  bool found = false;
  if (!concerns_us(range)) return found;
  Session()->regions.overlapping(range, [&](const Region&, auto) { found = true; });
  return found;
}

void tell_loss(Range range, Loss loss, std::uint64_t serial) {
  using Telling = Scope<struct TellingTag>;  // To take a stack may be to free.
  if (Telling::active() || !is_registered(range)) return;
  const Telling telling;
  const KeptErrno kept;
  const CallStack* stack = current_stack();
  text_of(stack);  // now, since it may be wanted under the lock
  if (loss == Loss::kFreed) {
    watch_heap();  // We must see whoever is given the block next.
    any_block_freed = true;
  }
  if (Session session; session) lose(session, {range, loss, serial, stack});
}

// Before a call that may take the pages away, lest another thread read them meanwhile.
void tell_change(Range range) {
  if (!concerns_us(range)) return;
  if (Session session; session) disturb_claims(session, range);
}

void* tell_allocated(void* block, std::size_t size) {
  const Range range = Range::of(block, size);
  if (any_block_freed.load(std::memory_order_relaxed) && block != nullptr && concerns_us(range)) {
    if (Session session; session) regain(session, range);
  }
  return block;
}

// libc may unmap a large block, or the top of the heap, where no hook sees it.
template <typename Release>
void around_free(void* block, Release release) {
  const std::uint64_t serial = registrations.load(std::memory_order_relaxed);
  const Range range = Range::of(block, malloc_usable_size(block));
  const bool registered = is_registered(range);
  if (registered) tell_loss(range, Loss::kFreed, serial);
  const auto top = [] { return handle_of(__atomic_load_n(&heap_break, __ATOMIC_RELAXED)); };
  const std::uint64_t old_top = top();
  release();
  if (const std::uint64_t new_top = top(); new_top < old_top) {
    tell_loss({(new_top + page_mask()) & ~page_mask(), (old_top + page_mask()) & ~page_mask()},
              Loss::kUnmapped, serial);
  }
  if (registered && range.size() > page_mask() && page_at(range.start) == Page::kUnmapped) {
    tell_loss(pages_around(range), Loss::kUnmapped, serial);
  }
}

void watched_free(void* block) {
  if (block != nullptr && !KeepBlock::keeps(block)) around_free(block, [&] { std::free(block); });
}

void* watched_realloc(void* block, std::size_t size) {
  const Range before = Range::of(block, malloc_usable_size(block));
  void* moved = nullptr;
  around_free(block, [&] { moved = std::realloc(block, size); });
  if (moved == nullptr && size != 0) tell_allocated(before.data(), before.size());
  return tell_allocated(moved, size);
}

void* watched_malloc(std::size_t size) { return tell_allocated(std::malloc(size), size); }
void* watched_valloc(std::size_t size) { return tell_allocated(valloc(size), size); }
void* watched_calloc(std::size_t count, std::size_t size) {
  return tell_allocated(std::calloc(count, size), count * size);
}
template <auto allocate>
void* watched_aligned(std::size_t alignment, std::size_t size) {
  return tell_allocated(allocate(alignment, size), size);
}
int watched_posix_memalign(void** block, std::size_t alignment, std::size_t size) {
  const int code = posix_memalign(block, alignment, size);
  if (code == 0) tell_allocated(*block, size);
  return code;
}

// For a call that takes those pages, if it gives true.
template <typename Call>
void around_unmapping(void* start, std::size_t size, Call call) {
  const std::uint64_t serial = registrations;
  const Range pages = pages_around(Range::of(start, size));
  tell_change(pages);
  if (call()) tell_loss(pages, Loss::kUnmapped, serial);
}

int watched_munmap(void* start, std::size_t size) {
  int result = 0;
  around_unmapping(start, size, [&] { return (result = munmap(start, size)) == 0; });
  return result;
}

void* watched_mmap(void* start, std::size_t size, int protection, int flags, int fd, off_t offset) {
  void* mapped = nullptr;
  around_unmapping(start, (flags & MAP_FIXED) != 0 ? size : 0, [&] {
    return (mapped = mmap(start, size, protection, flags, fd, offset)) != MAP_FAILED;
  });
  return mapped;
}

void* watched_mremap(void* start, std::size_t size, std::size_t new_size, int flags, void* to) {
  const std::uint64_t serial = registrations;
  const Range pages = pages_around(Range::of(start, size));
  tell_change(pages);
  void* moved = nullptr;
  around_unmapping(to, (flags & MREMAP_FIXED) != 0 ? new_size : 0, [&] {
    return (moved = mremap(start, size, new_size, flags, to)) != MAP_FAILED;
  });
  if (moved == MAP_FAILED) return moved;
  const std::uint64_t kept =
      moved == start ? pages_around(Range::of(start, new_size)).end : pages.start;
  tell_loss({kept, pages.end}, Loss::kUnmapped, serial);
  return moved;
}

// Shared pages outlive this advice.
int watched_madvise(void* start, std::size_t size, int advice) {
  if (advice != MADV_DONTNEED && advice != MADV_REMOVE) return madvise(start, size, advice);
  int result = 0;
  around_unmapping(start, size, [&] {
    result = madvise(start, size, advice);
    return result == 0 && concerns_us(Range::of(start, size)) &&
           page_at(handle_of(start)) == Page::kAbsent;
  });
  return result;
}

int watched_mprotect(void* start, std::size_t size, int protection) {
  const Range pages = pages_around(Range::of(start, size));
  if ((protection & PROT_READ) == 0 && concerns_us(pages)) {
    if (Session session; session) stop_reading(session, pages);
  }
  return mprotect(start, size, protection);
}

// It does not say how large the segment is.
int watched_shmdt(const void* start) {
  const std::uint64_t serial = registrations;
  const int result = shmdt(start);
  std::vector<Range> gone;
  if (result != 0 || !has_state()) return result;
  if (Session session; session) {
    session->regions.overlapping({handle_of(start), ~std::uint64_t{0}}, [&](Region& region, auto) {
      if (region.readable && page_at(region.range.start) == Page::kUnmapped) {
        gone.push_back(region.range);
      }
    });
  }
  for (const Range range : gone) tell_loss(range, Loss::kUnmapped, serial);
  return result;
}

void watch_sanitizers_heap() {
  __sanitizer_install_malloc_and_free_hooks(
      [](const volatile void* block, std::size_t size) {
        tell_allocated(const_cast<void*>(block), size);
      },
      [](const volatile void* block) {
        // A block that is not its own is an error, which the sanitizer is about to report.
        if (!has_state() || __sanitizer_get_ownership(block) == 0) return;
        tell_loss(Range::of(const_cast<void*>(block), __sanitizer_get_allocated_size(block)),
                  Loss::kFreed, registrations);
      });
}

struct Redirection {
  const char* symbol;
  void* ours;
  bool of_allocator;
  void* theirs = dlsym(RTLD_NEXT, symbol);
  void* canonical = dlsym(RTLD_DEFAULT, symbol);  // in a program that is not PIE, its own stub
};

template <typename Function>
void* code(Function* function) {
  return reinterpret_cast<void*>(function);
}

void redirect_objects() {
  const std::array<Redirection, 15> redirections{{
      {"free", code(watched_free), true},
      {"realloc", code(watched_realloc), true},
      {"malloc", code(watched_malloc), true},
      {"calloc", code(watched_calloc), true},
      {"valloc", code(watched_valloc), true},
      {"memalign", code(watched_aligned<memalign>), true},
      {"aligned_alloc", code(watched_aligned<aligned_alloc>), true},
      {"posix_memalign", code(watched_posix_memalign), true},
      {"munmap", code(watched_munmap), false},
      {"mmap", code(watched_mmap), false},
      {"mmap64", code(watched_mmap), false},
      {"mremap", code(watched_mremap), false},
      {"madvise", code(watched_madvise), false},
      {"mprotect", code(watched_mprotect), false},
      {"shmdt", code(watched_shmdt), false},
  }};
  const std::uintptr_t allocator = handle_of(dlsym(RTLD_DEFAULT, "calloc"));
  const bool libc_allocates = allocator == handle_of(code(__libc_calloc));
  for_each_object([&](const link_map& object, Extent extent) {
    const auto within = [&](std::uintptr_t at) { return at >= extent.start && at < extent.end; };
    // Another allocator unmaps with its locks held, and we would call it again.
    if (std::string_view(object.l_name).find("libfabric-sim-") != std::string_view::npos ||
        (!libc_allocates && within(allocator))) {
      return;
    }
    const auto redirect = [&](std::string_view symbol, void** slot) {
      for (const Redirection& one : redirections) {
        if (symbol != one.symbol || (one.of_allocator && !libc_allocates)) continue;
        // If it is not yet bound, it leads into the object's own code. Anything else is the hook of
        // some registration cache, which must stay.
        if (*slot == one.theirs || *slot == one.canonical || within(handle_of(*slot))) {
          redirect_import(slot, one.ours);
        }
      }
    };
    // libc calls its allocator as others do, for strdup and the like.
    for_each_import(object, redirect, /*even_its_own=*/within(allocator));
  });
}

}  // namespace

bool KeepBlock::keeps(void* block) {
  KeepBlock* keeper = innermost_;
  if (keeper == nullptr || keeper->block_ != nullptr ||
      !Range::of(block, malloc_usable_size(block)).contains(Range::of(keeper->object_, 1))) {
    return false;
  }
  keeper->block_ = block;
  return true;
}

void before_dlopen(const char* path) {
  if (!any_block_freed || path == nullptr || !has_state()) return;
  if (void* loaded = dlopen(path, RTLD_LAZY | RTLD_NOLOAD)) {
    dlclose(loaded);
  } else if (Session session; session) {
    regain(session, {0, ~std::uint64_t{0}});
  }
}

void watch_heap() {
  static constinit std::atomic<std::uint64_t> watched{0};
  const KeptErrno kept;
  const std::uint64_t loaded = objects_loaded();
  const std::uint64_t before = watched.exchange(loaded);
  if (before == loaded) return;
  if (before == 0 && __sanitizer_install_malloc_and_free_hooks != nullptr) watch_sanitizers_heap();
  redirect_objects();
}

}  // namespace fabric::interposer::check
