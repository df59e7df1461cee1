// A library that is loaded with RTLD_DEEPBIND looks for functions among its own dependencies first,
// and so finds libc's and libibverbs' in place of our hooks.
//
// The flag is left as it is, since the program may need it for other names. Instead, each address
// that the loader has filled in for a function that we hook is replaced with the hook's. That
// cannot be done on the way back from dlopen, which libc must take to have been called by the
// program. So it waits for the thread's next dlsym, by which the program gets at what it has
// loaded.
#pragma once

#include <cstddef>

namespace fabric::interposer {

// How many objects there were before this thread's deep loads; zero if none is waiting.
inline constinit thread_local std::size_t objects_before_deep_load = 0;

void expect_deep_load() noexcept;
void rebind_deep_loads() noexcept;

// From dlsym_hooks.cc: the hook of either of our libraries that the object should call, or null.
void* hook_named(void* handle, const char* name);

}  // namespace fabric::interposer
