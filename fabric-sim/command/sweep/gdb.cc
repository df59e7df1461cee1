#include "command/sweep/gdb.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <tuple>

#include "command/launch/files.h"
#include "command/launch/status.h"
#include "command/supervisor/run_handle.h"
#include "command/supervisor/signals.h"
#include "shared/schedule/state.h"

namespace fabric::sweep {

supervisor::Outcome run_under_gdb(const launch::Options& options, const launch::Words& arguments) {
  if (!launch::find_program("gdb"))
    throw launch::Refusal("--debug needs gdb, which is not installed");
  supervisor::RunHandle run(options, {.in = launch::Streams::kNull});
  // By way of a descriptor, since the directory's path may be too long for a socket.
  const Fd directory = launch::open_file(run.directory(), O_PATH);
  const std::string socket =
      fmt::format("/proc/{}/fd/{}/{}", ::getpid(), directory.get(), schedule::kDebuggerSocket);
  for (std::array ended{pollfd{run.fd(), POLLIN}}; !launch::exists(socket);) {
    launch::await_any(ended, Clock::now() + std::chrono::milliseconds(5));
    if (ended[0].revents != 0) return run.wait();
  }

  // The scheduler answers once the program has started, which may be late in a long run.
  launch::Words words{"gdb", "-q",
                      "-ex", "set sysroot /",
                      "-ex", "set remotetimeout 86400",
                      "-ex", "target remote " + socket};
  words.insert(words.end(), arguments.begin(), arguments.end());
  supervisor::Signals keyboard{SIGINT};
  launch::wait_for(launch::spawn({.words = words}));
  // In case it never came, and the scheduler is still waiting for it.
  sockaddr_un address{.sun_family = AF_UNIX};
  socket.copy(address.sun_path, sizeof address.sun_path - 1);
  std::ignore = ::connect(Fd(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0)).get(),
                          reinterpret_cast<sockaddr*>(&address), sizeof address);
  while (keyboard.take()) {
  }
  return run.wait();
}

}  // namespace fabric::sweep
