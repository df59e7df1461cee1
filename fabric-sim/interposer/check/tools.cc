#include "interposer/check/tools.h"

#include <dlfcn.h>

#include <array>
#include <string_view>

#include "interposer/loader/imports.h"

extern "C" {
#define FABRIC_OF_ASAN [[gnu::weak, gnu::visibility("default")]]
FABRIC_OF_ASAN void __asan_poison_memory_region(const volatile void*, std::size_t);
FABRIC_OF_ASAN void __asan_unpoison_memory_region(const volatile void*, std::size_t);
FABRIC_OF_ASAN void __asan_loadN(void*, std::intptr_t);
}

namespace fabric::interposer::check {
namespace {

enum ClientRequest : std::uint64_t {
  kMakeNoAccess = 0x4d430000,
  kMakeUndefined,
  kMakeDefined,
};

// These instructions do nothing, and valgrind takes them for a request.
std::uint64_t ask_valgrind(ClientRequest request, Range range = {}) {
  const std::array<std::uint64_t, 6> words{request, range.start, range.size()};
  std::uint64_t answer = 0;
#ifdef __x86_64__
  asm volatile(
      "rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi; xchgq %%rbx, %%rbx"
      : "+d"(answer)
      : "a"(words.data())
      : "cc", "memory");
#elif defined(__aarch64__)
  asm volatile(
      "mov x3, %0; mov x4, %1; ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51;"
      "ror x12, x12, #61; orr x10, x10, x10; mov %0, x3"
      : "+r"(answer)
      : "r"(words.data())
      : "cc", "memory", "x3", "x4");
#endif
  return answer;
}

// sim's device stands for an adapter, which may fill what the program must not touch. So it gets
// libc's memcpy in place of ASan's. Under valgrind, the run's suppressions do the same.
void exempt_device() {
  void* copy = dlsym(dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD), "memcpy");
  for_each_object([&](const link_map& object, Extent) {
    if (std::string_view(object.l_name).find("libfabric-sim-device") == std::string::npos) return;
    for_each_import(object, [&](std::string_view symbol, void** slot) {
      if (symbol == "memcpy") redirect_import(slot, copy);
    });
  });
}

// If we are instrumented ourselves, so is the device.
#ifdef __SANITIZE_ADDRESS__
constexpr bool kInstrumented = true;
#else
constexpr bool kInstrumented = false;
#endif

}  // namespace

void find_tool() {
  if (ask_valgrind(kMakeDefined) != 0) tool = Tool::kValgrind;  // Only memcheck answers.
  if (__asan_poison_memory_region == nullptr || kInstrumented) return;
  exempt_device();
  tool = Tool::kAsan;
}

void vet(Range range) {
  if (tool == Tool::kAsan) __asan_loadN(range.data(), static_cast<std::intptr_t>(range.size()));
}

void forbid(Range range) {
  if (tool == Tool::kAsan) __asan_poison_memory_region(range.data(), range.size());
  if (tool == Tool::kValgrind) ask_valgrind(kMakeNoAccess, range);
}

void allow(Range range) {
  if (tool == Tool::kAsan) __asan_unpoison_memory_region(range.data(), range.size());
  mark_defined(range);
}

void mark_undefined(Range range) {
  if (tool == Tool::kValgrind) ask_valgrind(kMakeUndefined, range);
}

void mark_defined(Range range) {
  if (tool == Tool::kValgrind) ask_valgrind(kMakeDefined, range);
}

}  // namespace fabric::interposer::check
