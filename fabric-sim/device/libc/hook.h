// The device's hooks stand in front of libc alone.
#pragma once

#include <dlfcn.h>

#include "base/hook.h"

namespace fabric {
inline void* find_next(const char* name) { return ::dlsym(RTLD_NEXT, name); }
}  // namespace fabric
