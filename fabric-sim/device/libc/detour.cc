#include "device/libc/detour.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <sys/mman.h>

#include <array>
#include <cstring>

#include "base/fd.h"
#include "device/pinning/pages.h"

namespace fabric::libc {
namespace {

// A jump to the address that follows it. libfabric gives its cache up if it finds the form of jump
// that it writes itself.
struct [[gnu::packed]] Jump {
#if defined(__x86_64__)
  std::uint8_t code[6] = {0xff, 0x25, 0, 0, 0, 0};  // jmp *0(%rip)
#elif defined(__aarch64__)
  std::uint32_t code[2] = {0x58000050, 0xd61f0200};  // ldr x16, .+8; br x16
#else
#error "fabric-sim runs on x86-64 and arm64"
#endif
  void* target;
};

bool is_as_in_file(const char* code, const link_map& library, const Fd& file) {
  std::array<char, sizeof(Jump)> original;
  const pinning::Address offset = reinterpret_cast<pinning::Address>(code) - library.l_addr;
  return ::syscall(SYS_pread64, file.get(), original.data(), original.size(), offset) ==
             sizeof(Jump) &&
         std::memcmp(code, original.data(), original.size()) == 0;
}

bool protect(const char* code, long protection) {
  const auto start = reinterpret_cast<pinning::Address>(code);
  const pinning::Address page = pinning::page_start(start);
  return ::syscall(SYS_mprotect, page, start + sizeof(Jump) - page, protection) == 0;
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
    const Jump jump{.target = detour.replacement};
    std::memcpy(code, &jump, sizeof jump);
    __builtin___clear_cache(code, code + sizeof jump);
    protect(code, PROT_READ | PROT_EXEC);
  }
}

}  // namespace fabric::libc
