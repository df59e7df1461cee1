// As with the real one, this process stays on the caller's node, and the command is another. So
// when that node crashes or is cut off, the caller hears nothing.
#include "command/cli/ssh.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "command/launch/node.h"
#include "command/launch/ssh_request.h"
#include "command/launch/status.h"
#include "shared/board/host_names.h"
#include "shared/board/tcp_cuts.h"

namespace fabric::cli {
namespace {

using launch::Refusal;
using launch::SshRequest;

constexpr int kSshFailed = 255;

// Nothing for a real host; zero for a name like a node's, which the run lacks.
std::optional<std::uint32_t> node_called(const std::string& host) {
  const board::Run* const run = board::Run::current();
  if (const auto number = board::number_in_host_name(host)) {
    return run != nullptr && *number <= run->settings().nodes ? *number : 0;
  }
  // On hca the address is the machine's own, and so a real host's.
  in_addr address{};
  if (run == nullptr || run->settings().backend == rules::Backend::kHca ||
      ::inet_pton(AF_INET, host.c_str(), &address) != 1) {
    return std::nullopt;
  }
  const std::uint32_t node = run->settings().node_of(ntohl(address.s_addr));
  return node != 0 ? std::optional(node) : std::nullopt;
}

void remove_from_list(const char* variable, bool (*is_ours)(const std::string&)) {
  const char* const value = std::getenv(variable);
  if (value == nullptr) return;
  launch::Words entries = launch::split(value, ':');
  std::erase_if(entries, is_ours);
  ::setenv(variable, launch::join(entries, ":").c_str(), 1);
}

bool is_stand_in(const std::string& path) {
  std::error_code absent;
  return std::filesystem::canonical(path, absent).filename() == "fabric-sim";
}

// It leaves the fabric, so that it has the machine's own name and interfaces.
[[noreturn]] void become_real_ssh(const std::string& called_as, launch::Words arguments) {
  remove_from_list("PATH", [](const std::string& folder) { return is_stand_in(folder + "/ssh"); });
  remove_from_list("LD_PRELOAD", [](const std::string& library) {
    return library.find("/libfabric-sim-") != std::string::npos;
  });
  arguments.insert(arguments.begin(), is_stand_in(called_as) ? "ssh" : called_as);
  launch::execute({.words = std::move(arguments)});
}

class SshSession {
 public:
  SshSession(const SshRequest& request, std::uint32_t node)
      : request_(request), run_(*board::Run::current()), node_(node) {}

  int carry_out() {
    // The time in which a host on the same network fails to answer ARP.
    if (!await_path(seconds("ConnectTimeout", 3))) {
      throw Refusal(fmt::format("connect to host {} port 22: No route to host", request_.host));
    }
    const std::uint32_t crashes = run_.board().node(node_).crashes;
    const pid_t command = start();
    if (request_.has('f')) return 0;
    const int status = await_end(command);
    if (run_.board().node(node_).crashes != crashes) {
      throw Refusal(fmt::format("read from remote host {}: Connection reset", request_.host));
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : kSshFailed;
  }

 private:
  Duration seconds(const char* keyword, int usual) const {
    return std::chrono::seconds(number(keyword, usual));
  }

  int number(const char* keyword, int usual) const {
    const int given = std::atoi(request_.setting(keyword).value_or("").c_str());
    return given > 0 ? std::min(given, 60'000) : usual;
  }

  // Waits until TCP would reach the node. False if that takes longer; zero is no limit.
  bool await_path(Duration limit) const {
    const Instant deadline = limit == Duration::zero() ? rules::kNever : Clock::now() + limit;
    for (;;) {
      const std::uint32_t seen = run_.board().generation();
      const Instant now = Clock::now();
      if (!board::cut_off_from(run_, run_.node(), now)[node_]) return true;
      if (now >= deadline) return false;
      run_.board().wait_for_change(seen, std::min(deadline, board::next_tcp_change(run_, now)));
    }
  }

  // Not by spawn(), since the command outlives a client that is killed.
  pid_t start() const {
    const char* const shell = std::getenv("SHELL");
    launch::Launch launch =
        launch::launch_on(launch::load_node(run_.directory(), static_cast<int>(node_)),
                          {shell != nullptr && *shell != '\0' ? shell : "/bin/sh"});
    if (!request_.command.empty()) {
      launch.words.insert(launch.words.end(), {"-c", launch::join(request_.command, " ")});
    }
    if (request_.has('n') || request_.has('f')) launch.streams.in = launch::Streams::kNull;
    std::signal(SIGCHLD, SIG_DFL);
    const pid_t child = checked(::fork(), "cannot start a process");
    if (child == 0) launch::execute(launch);
    return child;
  }

  int await_end(pid_t command) const {
    const Duration silence = seconds("ServerAliveInterval", 0) * number("ServerAliveCountMax", 3);
    const int options = silence == Duration::zero() ? 0 : WNOHANG;
    for (int status = 0;;) {
      const pid_t ended = checked(::waitpid(command, &status, options), "cannot wait");
      if (!await_path(silence)) {
        throw Refusal(fmt::format("Timeout, server {} not responding", request_.host));
      }
      if (ended != 0) return status;
      run_.board().wait_for_change(run_.board().generation(),
                                   Clock::now() + std::chrono::milliseconds(20));
    }
  }

  const SshRequest& request_;
  const board::Run& run_;
  std::uint32_t node_;
};

int run_ssh(const std::string& called_as, const launch::Words& arguments) {
  const SshRequest request = launch::parse_ssh(arguments);
  const launch::Words hosts = request.hosts_involved();
  const auto named = std::ranges::find_if(
      hosts, [](const std::string& host) { return node_called(host).has_value(); });
  if (named == hosts.end()) become_real_ssh(called_as, arguments);

  if (!request.understood) throw Refusal("an option is unknown, or lacks its value");
  auto node = node_called(request.host);
  if (!node) node = node_called(request.setting("HostName").value_or(""));
  if (!node) throw Refusal(*named + " is a node of a fabric-sim run, which no real host can reach");
  if (*node == 0)
    throw Refusal("Could not resolve hostname " + *named + ": the run has no such node");
  for (const char letter : std::string_view("DGLNORWsw")) {
    if (!request.has(letter)) continue;
    throw Refusal(fmt::format(
        "-{} does not work with {}: on a fabric-sim node, ssh only runs commands", letter, *named));
  }
  return SshSession(request, *node).carry_out();
}

}  // namespace

int stand_in_for_ssh(const std::string& called_as, const launch::Words& arguments) {
  try {
    return run_ssh(called_as, arguments);
  } catch (const std::exception& error) {
    fmt::print(stderr, "ssh: {}\n", error.what());
    return kSshFailed;
  }
}

}  // namespace fabric::cli
