// A program's ThreadSanitizer sees the device's calls to malloc and memcpy, but not the atomics
// that order them. These tell it: what comes before any release comes before every later acquire.
#pragma once

// Null unless the program has ThreadSanitizer.
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void tsan_acquire(void* lock) asm("__tsan_acquire");
[[gnu::weak, gnu::visibility("default")]] void tsan_release(void* lock) asm("__tsan_release");
}

namespace fabric {

inline constinit char tsan_token = 0;

inline void tell_tsan_acquire() {
  if (tsan_acquire != nullptr) tsan_acquire(&tsan_token);
}

inline void tell_tsan_release() {
  if (tsan_release != nullptr) tsan_release(&tsan_token);
}

}  // namespace fabric
