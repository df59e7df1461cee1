// Any arguments can be read, and the command is always the last of them, unchanged.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "command/launch/ssh_request.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric::launch;
  const Words arguments = split({reinterpret_cast<const char*>(data), size}, '\n');
  const SshRequest request = parse_ssh(arguments);
  if (request.hosts_involved().front() != request.host ||
      !std::equal(request.command.rbegin(), request.command.rend(), arguments.rbegin())) {
    std::abort();
  }
  return 0;
}
