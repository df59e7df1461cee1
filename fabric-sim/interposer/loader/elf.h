// Reads the dynamic section of an object that is loaded.
#pragma once

#include <elf.h>
#include <link.h>

#include <span>
#include <utility>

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

// Calls visit(name, slot) for each address that the object takes from another. With
// `even_its_own`, also for each that it defines itself, and would take from another if one had it.
template <typename Visit>
void for_each_import(const link_map& object, Visit visit, bool even_its_own = false) {
  const auto* symbols = dynamic_table<ElfW(Sym)>(object, DT_SYMTAB);
  const auto* strings = dynamic_table<char>(object, DT_STRTAB);
  for (const auto& [table, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), {DT_RELA, DT_RELASZ}}) {
    const std::span relocations(dynamic_table<ElfW(Rela)>(object, table),
                                dynamic_value(object, size) / sizeof(ElfW(Rela)));
    for (const auto& relocation : relocations) {
      const auto& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      if (symbol.st_name == 0 || (symbol.st_shndx != SHN_UNDEF && !even_its_own)) continue;
      visit(strings + symbol.st_name,
            reinterpret_cast<void**>(object.l_addr + relocation.r_offset));
    }
  }
}

}  // namespace fabric::interposer
