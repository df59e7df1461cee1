// Any bytes pass through gdb's framing unchanged, and neither it nor the journal's reader fails on
// any input.
#include <cstdlib>
#include <sstream>

#include "scheduler/journal.h"
#include "scheduler/packets.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric::scheduler;
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  std::string framed = frame_packet(bytes);
  if (take_packet(framed) != bytes || !framed.empty() || from_hex(to_hex(bytes)) != bytes)
    std::abort();
  for (std::string input = bytes; const auto payload = take_packet(input);) {
    for (std::string_view rest = *payload; !rest.empty();) take_number(rest);
  }
  std::istringstream journal(bytes);
  start_of_rdma_program(journal, 1);
  return 0;
}
