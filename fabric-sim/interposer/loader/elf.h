// Reads the dynamic section of an object that is loaded.
#pragma once

#include <elf.h>
#include <link.h>

namespace fabric::interposer {

// Always inlined, so that dlsym_hooks.cc never shares a copy that a sanitizer has instrumented.
[[gnu::always_inline]] inline ElfW(Addr) dynamic_value(const link_map& object, ElfW(Sxword) tag) {
  for (const ElfW(Dyn)* entry = object.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_ptr;
  }
  return 0;
}

// Null if the object has no such table.
template <typename Entry>
[[gnu::always_inline]] inline const Entry* dynamic_table(const link_map& object, ElfW(Sxword) tag) {
  ElfW(Addr) address = dynamic_value(object, tag);
  // The loader relocates these in place, except where the section is read-only.
  if (address != 0 && address < object.l_addr) address += object.l_addr;
  return reinterpret_cast<const Entry*>(address);
}

}  // namespace fabric::interposer
