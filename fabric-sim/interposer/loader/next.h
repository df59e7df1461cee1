// Finds the functions that the hooks stand in front of. We link none of the RDMA libraries, since
// every process of a run loads us and few of them need those.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/hints.h"

namespace fabric::interposer {

enum class Library : std::uint8_t { kLibc, kVerbs, kCm, kDat1, kDat2 };

constexpr Library library_of(std::string_view function) {
  if (function.starts_with("ibv_") || function.starts_with("_ibv_")) return Library::kVerbs;
  if (function.starts_with("rdma_")) return Library::kCm;
  return function.starts_with("dat_") ? Library::kDat2 : Library::kLibc;
}

// The version that tells one DAT ABI's symbols from the other's; null for the other libraries.
const char* version_of(Library library);

// Null if there is no such function. Keeps errno.
FABRIC_RARE void* find_if_any(Library library, const char* function);
// Ends the process if there is no such function, as the dynamic linker would have. Keeps errno.
FABRIC_RARE void* find_next(Library library, const char* function);

template <std::size_t Size>
struct SymbolName {
  constexpr SymbolName(const char (&name)[Size]) { std::copy_n(name, Size, text); }
  char text[Size];
};

template <Library library, SymbolName name, auto find = find_next>
void* next_address() {
  static constinit std::atomic<void*> known{nullptr};
  void* address = known.load(std::memory_order_relaxed);
  if (address == nullptr) [[unlikely]] {
    address = find(library, name.text);
    known.store(address, std::memory_order_relaxed);
  }
  return address;
}

}  // namespace fabric::interposer

#define FABRIC_HOOK extern "C" __attribute__((visibility("default")))

// The function of this name that lies beneath ours.
#define FABRIC_NEXT(name)               \
  (reinterpret_cast<decltype(&::name)>( \
      fabric::interposer::next_address<fabric::interposer::library_of(#name), #name>()))

// The same for a function that only newer libraries have, or null. A program that looks for it by
// name finds our hook in any case.
#define FABRIC_NEXT_IF_ANY(name) \
  (reinterpret_cast<decltype(&name)>(next_address<library_of(#name), #name, find_if_any>()))
