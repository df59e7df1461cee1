// Tells the calls that librdmacm makes from those of the program. Some of its functions, such as
// rsockets', have no hook of ours to mark their start.
#pragma once

#include <link.h>

#include <atomic>
#include <cstdint>
#include <string_view>

#include "interposer/process.h"

namespace fabric::interposer {

struct Extent {
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;  // zero if there is no such library
};

Extent code_of(const dl_phdr_info& object);
// Of the code of the loaded library whose path has that text in it.
Extent find_library(std::string_view name);

inline constinit std::atomic<std::uintptr_t> cm_start{0}, cm_end{0};

// Looks for librdmacm, unless it has been found. Before it does anything else it asks for the list
// of devices, so that hook and librdmacm's own are the only ones that need call this.
void locate_cm();

inline bool cm_is_located() { return cm_end.load(std::memory_order_acquire) != 0; }

inline bool is_in_cm(const void* code) {
  const auto address = reinterpret_cast<std::uintptr_t>(code);
  return address < cm_end.load(std::memory_order_acquire) &&
         address >= cm_start.load(std::memory_order_relaxed);
}

// For a verbs hook that treats librdmacm differently from the program.
[[nodiscard]] inline InsideCm inside_cm_if_caller(
    const void* caller = __builtin_return_address(0)) {
  return InsideCm(is_in_cm(caller));
}

}  // namespace fabric::interposer
