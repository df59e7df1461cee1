// Finds the functions that the hooks stand in front of. We link none of the RDMA libraries, since
// every process of a run loads us and few of them need those.
#pragma once

#include <cstdint>

#include "base/hints.h"
#include "base/hook.h"

namespace fabric {
// Ends the process if there is no such function, as the dynamic linker would have. Keeps errno.
FABRIC_RARE void* find_next(const char* function);
}  // namespace fabric

namespace fabric::interposer {

enum class Library : std::uint8_t { kLibc, kVerbs, kCm, kDat1, kDat2 };

// The version that tells one DAT ABI's symbols from the other's; null for the other libraries.
const char* version_of(Library library);

// Like find_next(). The first is for DAT, whose names do not tell the library; the second gives
// null if there is no such function.
FABRIC_RARE void* find_in(Library library, const char* function);
FABRIC_RARE void* find_if_any(const char* function);

template <Library library>
void* find_in(const char* function) {
  return find_in(library, function);
}

}  // namespace fabric::interposer

// For a function that only newer libraries have. A program that looks for it by name finds our hook
// in any case.
#define FABRIC_NEXT_IF_ANY(name) \
  (reinterpret_cast<decltype(&(name))>(next_address<#name, find_if_any>()))
