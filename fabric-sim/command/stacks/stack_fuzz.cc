// The text of a stack, as a damaged trace might have it.
#include <cstdint>

#include "command/stacks/resolver.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric::stacks;
  // Beneath a file there are no files, so none is opened.
  numbered_lines(essential_frames(
      Resolver().resolve({reinterpret_cast<const char*>(data), size}, "/dev/null/")));
  return 0;
}
