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

// Ends the process if there is no such function, as the dynamic linker would have. Keeps errno.
FABRIC_RARE void* find_next(Library library, const char* function);

template <std::size_t Size>
struct SymbolName {
  constexpr SymbolName(const char (&name)[Size]) { std::copy_n(name, Size, text); }
  char text[Size];
};

template <Library library, SymbolName name>
void* next_address() {
  static constinit std::atomic<void*> known{nullptr};
  void* address = known.load(std::memory_order_relaxed);
  if (address == nullptr) [[unlikely]] {
    address = find_next(library, name.text);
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
