// The system calls that take pages from a program, so that registered ones can be kept.
//
// libc's functions are led to syscall() by detours, and syscall() is hooked. UCX, libfabric and
// Open MPI write their own detours over ours, and theirs end in syscall() as well. So each call
// passes here once, whoever came first.
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include <cinttypes>
#include <fstream>

#include "base/thread.h"
#include "device/libc/detour.h"
#include "device/libc/hook.h"
#include "device/uabi/kernel.h"

extern "C" {
extern void* libc_break asm("__curbrk");

// Null unless the program has a sanitizer.
#define FABRIC_WEAK [[gnu::weak, gnu::visibility("default")]]
FABRIC_WEAK int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void*, size_t),
                                                          void (*)(const volatile void*));
FABRIC_WEAK int __sanitizer_get_ownership(const volatile void* block);
FABRIC_WEAK size_t __sanitizer_get_allocated_size(const volatile void* block);
}

namespace {

using fabric::pinning::Address;
using fabric::pinning::Change;
using fabric::pinning::page_end;
using fabric::pinning::page_start;
using fabric::pinning::PinTable;
using fabric::pinning::Range;
using Arguments = std::array<Address, 6>;

// Empty for arguments that the kernel will refuse.
Range pages_at(Address start, std::size_t size) {
  return start == page_start(start) ? Range{start, page_end(start + size)} : Range{};
}

// mprotect may have split the segment's mapping. Each part then has its offset in the segment.
Range segment_at(Address start) {
  const fabric::Uncancellable uncancellable;
  Range segment{start, start};
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    Range mapping;
    Address offset = 0;
    std::sscanf(line.c_str(), "%" SCNxPTR "-%" SCNxPTR " %*s %" SCNxPTR, &mapping.start,
                &mapping.end, &offset);
    if (mapping.start == segment.end && offset == segment.size() &&
        line.find("/SYSV") != line.npos) {
      segment.end = mapping.end;
    }
  }
  return segment;
}

bool is_locked(Range range) {
  const int callers_errno = errno;
  const bool locked =
      FABRIC_NEXT(syscall)(SYS_msync, range.start, range.size(), MS_INVALIDATE) != 0 &&
      errno == EBUSY;
  errno = callers_errno;
  return locked;
}

Change change_by_mremap(const Arguments& given) {
  const auto [from, old_size, new_size, flags, to, unused] = given;
  const Range kept = pages_at(from, std::min(old_size, new_size));
  return {.lost = {Range{kept.end, pages_at(from, old_size).end},
                   flags & MREMAP_FIXED ? pages_at(to, new_size) : Range{}},
          .moved = kept};
}

Change change_by_madvise(PinTable& pins, Range range, int advice) {
  constexpr int kDontNeedLocked = 24;
  constexpr int kGuardInstall = 102;
  if (advice == MADV_REMOVE) return {.copied = range};  // It takes them from every mapping.
  // The kernel will refuse this, unless the pages are moved first, which unlocks them.
  if (advice == MADV_DONTNEED && pins.holds(range) && is_locked(range)) return {};
  if (advice == MADV_DONTNEED || advice == kDontNeedLocked || advice == kGuardInstall) {
    return {.lost = {range}};
  }
  return {};
}

Change change_by_shmat(int id, Address at, int flags) {
  shmid_ds segment{};
  if ((flags & SHM_REMAP) == 0 || ::shmctl(id, IPC_STAT, &segment) != 0) return {};
  return {.lost = {pages_at(page_start(at), segment.shm_segsz)}};
}

Change change_by(PinTable& pins, long number, const Arguments& given) {
  const Range range = pages_at(given[0], given[1]);
  const auto option = static_cast<int>(given[2]);
  switch (number) {
    case SYS_munmap: return {.lost = {range}};
    case SYS_mmap: return {.lost = {given[3] & MAP_FIXED ? range : Range{}}};
    case SYS_mremap: return change_by_mremap(given);
    case SYS_madvise: return change_by_madvise(pins, range, option);
    case SYS_mprotect: return {.protected_as = range, .protection = option};
    case SYS_shmat: return change_by_shmat(static_cast<int>(given[0]), given[1], option);
    default: return {.lost = {segment_at(given[0])}};  // shmdt
  }
}

// The system call gives the break as it is afterwards, and has no other way to fail.
long move_break(PinTable& pins, Address wanted) {
  long now = FABRIC_NEXT(syscall)(SYS_brk, 0L);
  const auto call = [&] {
    now = FABRIC_NEXT(syscall)(SYS_brk, wanted);
    return static_cast<Address>(now) == wanted ? 0L : -1L;
  };
  if (wanted != 0) pins.around({.lost = {Range{page_end(wanted), page_end(now)}}}, std::cref(call));
  return now;
}

[[gnu::noinline]] long memory_call(long number, const Arguments& given) {
  const auto call = [&] {
    return FABRIC_NEXT(syscall)(number, given[0], given[1], given[2], given[3], given[4], given[5]);
  };
  PinTable* pins = fabric::uabi::Kernel::pins();
  if (pins == nullptr) return call();
  if (number == SYS_brk) return move_break(*pins, given[0]);
  // The kernel never reclaims a pinned page, so there this advice changes nothing.
  if (number == SYS_madvise && static_cast<int>(given[2]) == MADV_FREE &&
      pins->holds(pages_at(given[0], given[1]))) {
    return 0;
  }
  return pins->around(change_by(*pins, number, given), std::cref(call));
}

// Each of these functions takes its system call's arguments. Those beyond them are junk, unused.
template <long kNumber>
long as_syscall(Address a, Address b, Address c, Address d, Address e, Address f) {
  return memory_call(kNumber, {a, b, c, d, e, f});
}

// libc passes the address only where it was given: the kernel would take junk for a hint.
long remap(Address from, Address old_size, Address new_size, int flags, Address to) {
  const bool has_address = (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0;
  return memory_call(SYS_mremap,
                     {from, old_size, new_size, static_cast<Address>(flags), has_address ? to : 0});
}

long map(Address at, Address size, int protection, int flags, int fd, Address offset) {
  return memory_call(SYS_mmap, {at, size, static_cast<Address>(protection),
                                static_cast<Address>(flags), static_cast<Address>(fd), offset});
}

long protect_pages(Address at, Address size, int protection) {
  return memory_call(SYS_mprotect, {at, size, static_cast<Address>(protection)});
}

int set_break(Address wanted) {
  const Address result = memory_call(SYS_brk, {wanted});
  libc_break = reinterpret_cast<void*>(result);
  if (result >= wanted) return 0;
  errno = ENOMEM;
  return -1;
}

// A sanitizer's allocator gives a large block pages of its own, and unmaps them past libc.
void before_sanitizer_frees(const volatile void* block) {
  constexpr std::size_t kLargeBlock = 128 << 10;
  PinTable* pins = fabric::uabi::Kernel::pins();
  if (pins == nullptr || __sanitizer_get_ownership(block) == 0) return;
  const auto start = reinterpret_cast<Address>(block);
  const std::size_t size = __sanitizer_get_allocated_size(block);
  if (size < kLargeBlock) return;
  pins->around({.copied = {page_start(start), page_end(start + size)}}, [] { return 0L; });
}

[[gnu::constructor]] void hook_memory_calls() {
  FABRIC_NEXT(syscall);  // Now, since dlsym cannot be called from inside malloc.
  const auto code = [](auto* function) { return reinterpret_cast<void*>(function); };
  fabric::libc::install_detours({{"munmap", code(as_syscall<SYS_munmap>)},
                                 {"madvise", code(as_syscall<SYS_madvise>)},
                                 {"shmat", code(as_syscall<SYS_shmat>)},
                                 {"shmdt", code(as_syscall<SYS_shmdt>)},
                                 {"mmap", code(map)},
                                 {"mprotect", code(protect_pages)},
                                 {"mremap", code(remap)},
                                 {"brk", code(set_break)}});
  if (__sanitizer_install_malloc_and_free_hooks != nullptr) {
    __sanitizer_install_malloc_and_free_hooks([](const volatile void*, size_t) {},
                                              before_sanitizer_frees);
  }
}

}  // namespace

// The C name, with fixed arguments: on x86-64 and arm64 they are passed as variadic ones are.
FABRIC_HOOK long hooked_syscall(long number, Address a, Address b, Address c, Address d, Address e,
                                Address f) asm("syscall");
long hooked_syscall(long number, Address a, Address b, Address c, Address d, Address e, Address f) {
  switch (number) {
    case SYS_brk:
    case SYS_madvise:
    case SYS_mmap:
    case SYS_mprotect:
    case SYS_mremap:
    case SYS_munmap:
    case SYS_shmat:
    case SYS_shmdt: return memory_call(number, {a, b, c, d, e, f});
    case SYS_userfaultfd: fabric::pinning::program_handles_faults = true; [[fallthrough]];
    default: return FABRIC_NEXT(syscall)(number, a, b, c, d, e, f);
  }
}
