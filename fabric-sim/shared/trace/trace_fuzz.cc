// Any line is read or refused; and any bytes, as a record's text, make a line that is read.
#include <cstdlib>

#include "shared/trace/line.h"
#include "shared/trace/reader.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric::trace;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  if (parse_entry(Line({.name = bytes, .rule = 7, .detail = bytes}).text()).rule != 7) std::abort();
  try {
    parse_entry(bytes);
  } catch (const FormatError&) {
  }
  return 0;
}
