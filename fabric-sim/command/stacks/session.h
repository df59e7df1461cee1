// One use of libdw, which stays on this machine.
#pragma once

#include <elfutils/libdwfl.h>

#include <memory>

namespace fabric::stacks {

using Session = std::unique_ptr<Dwfl, decltype(&dwfl_end)>;

// For Dwfl_Callbacks. dwfl_standard_find_debuginfo() and dwfl_build_id_find_elf() would turn to
// the servers in DEBUGINFOD_URLS; this looks in /usr/lib/debug/.build-id alone.
inline constexpr auto kFindLocalDebugFile = dwfl_build_id_find_debuginfo;

inline int find_no_debug_file(Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*,
                              const char*, GElf_Word, char**) {
  return -1;
}

}  // namespace fabric::stacks
