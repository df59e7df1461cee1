#include "device/libc/detour.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <sys/mman.h>

#include <array>
#include <cstdlib>
#include <cstring>

#include "base/fd.h"
#include "device/pinning/pages.h"

namespace fabric::libc {
namespace {

// Libraries may have started threads already, and one may be inside the function, waiting in its
// system call. So where the target is within reach, a jump is a single store that ends before that
// place. Otherwise it is followed by the target's address.
#if defined(__x86_64__)
constexpr std::int64_t kReach = (1LL << 31) - 16;
constexpr std::array<std::uint8_t, 6> kFarJump{0xff, 0x25};  // jmp *0(%rip)

void write_near_jump(char* code, std::int64_t distance) {
  std::uint64_t word = 0;
  std::memcpy(&word, code, sizeof word);
  word = word >> 40 << 40 | std::uint64_t{static_cast<std::uint32_t>(distance - 5)} << 8 | 0xe9;
  std::memcpy(code, &word, sizeof word);
}
#elif defined(__aarch64__)
constexpr std::int64_t kReach = 1 << 27;
constexpr std::array<std::uint32_t, 2> kFarJump{0x58000050, 0xd61f0200};  // ldr x16, .+8; br x16

void write_near_jump(char* code, std::int64_t distance) {
  const std::uint32_t word = 0x14000000 | (static_cast<std::uint32_t>(distance >> 2) & 0x03ffffff);
  std::memcpy(code, &word, sizeof word);
}
#else
#error "fabric-sim runs on x86-64 and arm64"
#endif

constexpr std::size_t kLongestJump = sizeof kFarJump + sizeof(void*);

void write_jump(char* code, void* target) {
  const std::int64_t distance =
      reinterpret_cast<std::intptr_t>(target) - reinterpret_cast<std::intptr_t>(code);
  if (std::abs(distance) < kReach) {
    write_near_jump(code, distance);
  } else {
    std::memcpy(code + sizeof kFarJump, &target, sizeof target);
    std::memcpy(code, kFarJump.data(), sizeof kFarJump);
  }
  __builtin___clear_cache(code, code + kLongestJump);
}

bool is_as_in_file(const char* code, const link_map& library, const Fd& file) {
  std::array<char, kLongestJump> original;
  const pinning::Address offset = reinterpret_cast<pinning::Address>(code) - library.l_addr;
  return ::syscall(SYS_pread64, file.get(), original.data(), original.size(), offset) ==
             kLongestJump &&
         std::memcmp(code, original.data(), original.size()) == 0;
}

bool protect(const char* code, long protection) {
  const auto start = reinterpret_cast<pinning::Address>(code);
  const pinning::Address page = pinning::page_start(start);
  return ::syscall(SYS_mprotect, page, start + kLongestJump - page, protection) == 0;
}

}  // namespace

void install_detours(std::initializer_list<Detour> detours) {
  void* handle = ::dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
  const link_map* library = nullptr;
  if (handle == nullptr || ::dlinfo(handle, RTLD_DI_LINKMAP, &library) != 0) return;
  const Fd file(
      static_cast<int>(::syscall(SYS_openat, AT_FDCWD, library->l_name, O_RDONLY | O_CLOEXEC)));
  for (const Detour& detour : detours) {
    auto* code = static_cast<char*>(::dlsym(handle, detour.function));
    if (!is_as_in_file(code, *library, file)) continue;
    if (!protect(code, PROT_READ | PROT_WRITE | PROT_EXEC)) continue;
    write_jump(code, detour.replacement);
    protect(code, PROT_READ | PROT_EXEC);
  }
}

}  // namespace fabric::libc
