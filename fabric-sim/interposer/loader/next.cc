// Looks beneath the interposer for a function, wherever the program has put its library.
#include "interposer/loader/next.h"

#include <dlfcn.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace fabric::interposer {
namespace {

constexpr std::array kSonames{"libc.so.6", "libibverbs.so.1", "librdmacm.so.1", "libdat.so.1",
                              "libdat2.so.2"};

void* look_up(void* handle, Library library, const char* function) {
  const char* version = version_of(library);
  return version != nullptr ? dlvsym(handle, function, version) : dlsym(handle, function);
}

Library library_of(std::string_view function) {
  if (function.starts_with("ibv_") || function.starts_with("_ibv_")) return Library::kVerbs;
  if (function.starts_with("rdma_")) return Library::kCm;
  return function.starts_with("dat_") ? Library::kDat2 : Library::kLibc;
}

void* search(Library library, const char* function) {
  const int saved = errno;
  const char* soname = kSonames[static_cast<std::size_t>(library)];
  // The handle is never closed: we keep addresses in the library, and libdat would otherwise
  // unload it along with a provider.
  void* handle = library == Library::kLibc ? nullptr : dlopen(soname, RTLD_LAZY);

  // The search order comes first, because sim's device library lies in between. It does not hold
  // a library that the program loaded privately.
  void* address = look_up(RTLD_NEXT, library, function);
  if (address == nullptr && handle != nullptr) address = look_up(handle, library, function);
  errno = saved;
  return address;
}

}  // namespace

const char* version_of(Library library) {
  if (library == Library::kDat1) return "DAT_1.2";
  return library == Library::kDat2 ? "DAT_2.0" : nullptr;
}

void* find_if_any(const char* function) { return search(library_of(function), function); }

void* find_in(Library library, const char* function) {
  if (void* address = search(library, function)) return address;
  std::fprintf(stderr, "fabric-sim: the program calls %s, which %s does not provide here\n",
               function, kSonames[static_cast<std::size_t>(library)]);
  std::_Exit(127);
}

}  // namespace fabric::interposer

void* fabric::find_next(const char* function) {
  return interposer::find_in(interposer::library_of(function), function);
}
