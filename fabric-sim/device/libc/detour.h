// Takes over a function of libc's by writing a jump at its start. Unlike a preloaded symbol, that
// also catches libc's calls to itself, such as the munmap inside free().
#pragma once

#include <initializer_list>

namespace fabric::libc {

struct Detour {
  const char* function;
  void* replacement;  // It does the whole job: the original cannot be called any more.
};

// It leaves alone a function that somebody else has
// changed already, as UCX, libfabric, Open MPI and debuggers do.
void install_detours(std::initializer_list<Detour> detours);

}  // namespace fabric::libc
