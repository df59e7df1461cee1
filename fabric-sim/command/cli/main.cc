// The fabric-sim command: picks the subcommand, and turns any error into a message and status 125.
#include <fcntl.h>
#include <fmt/core.h>

#include <cstdio>
#include <exception>
#include <filesystem>

#include "base/error.h"
#include "command/cli/help.h"
#include "command/cli/parser.h"
#include "command/cli/ssh.h"
#include "command/cli/subcommands.h"
#include "command/launch/status.h"

namespace fabric::cli {
namespace {

Subcommand program_syntax() {
  return {
      .name = "fabric-sim",
      .summary = "Run RDMA programs without RDMA hardware, and break them on demand",
      .details = R"(Any DAT or verbs program runs unmodified. To see it happen:

  fabric-sim demo
  fabric-sim run -- ibv_devinfo
  fabric-sim run --fault 'drop rate=2%' --time-scale 100 \
      --server 'rping -s -C 100' -- rping -c -a {server} -C 100 -V

A run tells its programs where they are: FABRIC_NODE and FABRIC_NODES (this node's
number, and how many there are), FABRIC_ADDR and FABRIC_ADDR_<n> (its address, and that
of node n), FABRIC_DEVICE (its verbs device) and FABRIC_RUN (the run's directory).
The nodes are the hosts fabric-node1, fabric-node2 and so on. FABRIC_HOSTFILE lists
them, ssh reaches them, and mpirun spreads its ranks over them.

Each subcommand has its own --help. --version prints the version, --manual the
manual page, and --completion a completion script for bash.)",
      .subcommands = subcommands(),
  };
}

// A closed standard stream would be taken by the first file that we open, and written to.
void fill_closed_streams() {
  for (int fd = 0; fd <= 2; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
}

int carry_out(const launch::Words& arguments) {
  const Subcommand program = program_syntax();
  if (arguments == launch::Words{"--version"}) {
    fmt::print("fabric-sim {}\n", FABRIC_VERSION);
  } else if (arguments == launch::Words{"--manual"}) {
    fmt::print("{}", manual_page(program));
  } else if (arguments == launch::Words{"--completion"}) {
    fmt::print("{}", bash_completion(program));
  } else {
    return parse(program, arguments)();
  }
  return 0;
}

}  // namespace
}  // namespace fabric::cli

int main(int argc, char** argv) {
  try {
    fabric::cli::fill_closed_streams();
    if (argc > 0 && std::filesystem::path(argv[0]).filename() == "ssh") {
      return fabric::cli::stand_in_for_ssh(argv[0], {argv + 1, argv + argc});
    }
    const int status = fabric::cli::carry_out({argv + 1, argv + argc});
    if (std::fflush(stdout) != 0) fabric::throw_errno("cannot write the output");
    if (std::ferror(stdout) != 0)
      throw fabric::launch::Refusal("cannot write the output");  // earlier
    return status;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "fabric-sim: %s\n", error.what());
    return fabric::launch::kOwnError;
  }
}
