// What every hook needs: to be exported, and to find the function that it stands in front of.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstdarg>
#include <cstddef>

#define FABRIC_HOOK extern "C" __attribute__((visibility("default")))

namespace fabric::libc {

template <std::size_t kSize>
struct Symbol {
  constexpr Symbol(const char (&text)[kSize]) { std::copy_n(text, kSize, name); }
  char name[kSize];
};

// Looked up once. No guard variable, which a signal handler could find half set.
template <Symbol kSymbol, typename Function>
Function* next(Function* /*own*/) {
  static constinit std::atomic<void*> address = nullptr;
  void* found = address.load(std::memory_order_relaxed);
  if (found == nullptr)
    address.store(found = ::dlsym(RTLD_NEXT, kSymbol.name), std::memory_order_relaxed);
  return reinterpret_cast<Function*>(found);
}

}  // namespace fabric::libc

#define FABRIC_NEXT(function) ::fabric::libc::next<#function>(&(function))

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
