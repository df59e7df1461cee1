// What a hook of either preloaded library needs: to be exported, and to find the function that it
// stands in front of. Each library has its own fabric::find_next(name).
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdarg>
#include <cstddef>

namespace fabric {

template <std::size_t kSize>
struct SymbolName {
  constexpr SymbolName(const char (&name)[kSize]) { std::copy_n(name, kSize, text); }
  char text[kSize];
};

// Looked up once. No guard variable, which a signal handler could find half set.
template <SymbolName kName, void* (*kFind)(const char*)>
void* next_address() {
  static constinit std::atomic<void*> known{nullptr};
  void* address = known.load(std::memory_order_relaxed);
  if (address == nullptr) [[unlikely]] {
    known.store(address = kFind(kName.text), std::memory_order_relaxed);
  }
  return address;
}

}  // namespace fabric

#define FABRIC_HOOK extern "C" __attribute__((visibility("default")))
#define FABRIC_NEXT(name) \
  (reinterpret_cast<decltype(&::name)>(::fabric::next_address<#name, ::fabric::find_next>()))

// The optional last argument of open, fcntl or ioctl. If it was not given, it is junk that goes
// unused.
#define FABRIC_ARGUMENT_AFTER(last, Type)  \
  ({                                       \
    va_list rest;                          \
    va_start(rest, last);                  \
    Type const value = va_arg(rest, Type); \
    va_end(rest);                          \
    value;                                 \
  })
