#include "command/backends/vm/vm.h"

#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "command/backends/container.h"
#include "command/backends/vm/machine.h"
#include "command/backends/vm/relay.h"
#include "command/launch/files.h"
#include "command/launch/installation.h"
#include "command/launch/status.h"

namespace fabric::backends::vm {
namespace {

// Both are for a guest that has hung, and are far beyond what a loaded host needs.
constexpr auto kTimeToBoot = std::chrono::minutes(5);
constexpr auto kTimeBeyondTimeout = std::chrono::minutes(2);

launch::Words writable_directories(const launch::Options& options) {
  launch::Words directories{".", "/tmp", options.out};
  for (const char* variable : {"HOME", "TMPDIR"}) {
    if (const char* value = std::getenv(variable)) directories.emplace_back(value);
  }
  return directories;
}

// Later ones override earlier ones.
launch::Words guest_variables(const launch::Options& options) {
  launch::Words variables;
  for (char** variable = environ; *variable != nullptr; ++variable)
    variables.emplace_back(*variable);
  // The run's directory holds sockets and shared memory, so it must be in the guest's own memory.
  variables.emplace_back("TMPDIR=/run/tmp");
  if (!options.image.empty()) variables.push_back(lend_images(options.image));
  return variables;
}

std::optional<int> converse(const FrameStream& guest, const Delegation& delegation,
                            const launch::Words& variables) {
  Relay relay(guest, delegation.directory, delegation.streams, delegation.stop);
  if (!await(guest.fd(), POLLIN, delegation.stop, Clock::now() + kTimeToBoot) || !guest.receive()) {
    return std::nullopt;
  }
  launch::Words start{launch::absolute_path("."), launch::own_executable()};
  start.insert(start.end(), delegation.arguments.begin(), delegation.arguments.end());
  guest.send(Tag::kVariables, pack(variables));
  guest.send(Tag::kStart, pack(start));

  const std::optional<Duration>& timeout = delegation.options.timeout;
  return relay.carry(timeout ? Clock::now() + *timeout + kTimeBeyondTimeout : Instant::max());
}

}  // namespace

Obstacles obstacles() {
  if (!kArchitecture) {
    return {{"there is a guest only for x86-64 and arm64", "use --backend sim or --backend rxe"}};
  }
  Obstacles found = Image().obstacles();
  need_program(found, kArchitecture->qemu, kArchitecture->package);
  return found;
}

int run_in_guest(const Delegation& delegation) try {
  const launch::Words variables = guest_variables(delegation.options);
  machine_size();  // a mistake in it should not wait for a download
  const Image image;
  image.prepare(delegation.streams.err, delegation.stop);
  const Machine machine(image, writable_directories(delegation.options), delegation.directory,
                        delegation.streams.err, delegation.stop);
  if (const auto status = converse(machine.frames(), delegation, variables)) return *status;
  throw launch::Refusal("the guest ended or hung before the run was over" + machine.last_words());
} catch (const Stopped&) {
  return launch::kSignalled + SIGTERM;
}

}  // namespace fabric::backends::vm
