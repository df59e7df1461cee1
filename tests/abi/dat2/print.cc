// Prints the facts that declarations.awk lists. Types are the compiler's own, with no typedefs.
#include <cxxabi.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iostream>
#include <type_traits>
#include <typeinfo>

#include "all.h"

template <typename T>
const char* name_of() {
  return abi::__cxa_demangle(typeid(T).name(), nullptr, nullptr, nullptr);
}

template <typename T>
void constant(const char* name, T value) {
  std::cout << "constant " << name << " = ";
  if constexpr (std::is_same_v<T, const char*>) {
    std::cout << '"' << value << '"';
  } else {
    std::uint64_t words[(sizeof value + 7) / 8] = {};
    std::memcpy(words, &value, sizeof value);
    for (const std::uint64_t word : words) std::cout << "0x" << std::hex << word << std::dec;
  }
  std::cout << ", " << name_of<T>() << '\n';
}

#define CONSTANT(name) constant(#name, name);
#define TYPE(name) \
  std::cout << "type " #name " = " << name_of<name>() << ", size " << sizeof(name) << '\n';
#define MEMBER(type, name)                                                      \
  std::cout << "member " #type "." #name " at " << offsetof(type, name) << ", " \
            << name_of<decltype(type::name)>() << '\n';
#define FUNCTION(name) std::cout << "function " #name " = " << name_of<decltype(name)>() << '\n';
#define MACRO(text) std::cout << "macro " text "\n";

int main() {
#include "facts.inc"
}
