#include "command/launch/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "base/error.h"
#include "command/launch/files.h"
#include "command/launch/memory_file.h"
#include "command/launch/status.h"
#include "shared/board/mark.h"

namespace fabric::launch {
namespace {

// Through copies, since one stream's source may be another's place, as in 1>&2 2>&1.
bool adopt_streams(const Streams& streams) {
  std::array sources{streams.in, streams.out, streams.err};
  for (int place = 0; int& source : sources) {
    if (source == place++) continue;
    source = source == Streams::kNull ? ::open("/dev/null", O_RDWR | O_CLOEXEC)
                                      : ::fcntl(source, F_DUPFD_CLOEXEC, 3);
    if (source < 0) return false;
  }
  for (int place = 0; const int source : sources) {
    if (::dup2(source, place++) < 0) return false;
  }
  return true;
}

}  // namespace

void execute(const Launch& launch) {
  if (launch.group) ::setpgid(0, *launch.group);
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  if (!adopt_streams(launch.streams)) {
    std::perror("fabric-sim: cannot pass on the standard streams");
    ::_exit(kOwnError);
  }
  for (const auto& [name, value] : launch.environment) ::setenv(name.c_str(), value.c_str(), 1);
  if (launch.environment.contains("FABRIC_NODE")) ::setenv(board::kPlacedVariable, "1", 1);
  board::mark_from_environment();  // as the interposer will, unless the program is a static one

  std::vector<char*> arguments;
  for (const std::string& word : launch.words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  ::execvp(arguments[0], arguments.data());

  // execvp also reports EACCES when only a directory of the PATH was closed to us.
  const int code = errno;
  const bool searched = launch.words[0].find('/') == std::string::npos;
  const bool missing = searched ? !find_program(launch.words[0], F_OK) : code == ENOENT;
  std::fprintf(stderr, "fabric-sim: %s: %s\n", arguments[0],
               searched && missing ? "command not found" : std::strerror(code));
  ::_exit(missing ? kNotFound : kCannotExecute);
}

pid_t spawn(const Launch& launch) {
  const pid_t parent = ::getpid();
  const pid_t child = checked(::fork(), "cannot start a process");
  if (child != 0) return child;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != parent) ::_exit(kOwnError);
  execute(launch);
}

int shell_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? kSignalled + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

int wait_for(pid_t child) {
  int status = 0;
  while (::waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) throw_errno("cannot wait for a process");
  }
  return shell_status(status);
}

Captured capture(const Words& words, std::string_view input) {
  const MemoryFile in(input);
  const MemoryFile out;
  const int status = wait_for(spawn({.words = words, .streams = {in.fd(), out.fd(), out.fd()}}));
  return {status, out.text()};
}

std::optional<std::string> find_program(const std::string& name, int access) {
  const auto suits = [&](const std::string& path) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(path, ignored) && ::access(path.c_str(), access) == 0;
  };
  if (name.find('/') != std::string::npos) return suits(name) ? std::optional(name) : std::nullopt;
  const char* search = std::getenv("PATH");
  for (const std::string& directory : split(search != nullptr ? search : "/bin:/usr/bin", ':')) {
    std::string path = std::filesystem::path(directory.empty() ? "." : directory) / name;
    if (suits(path)) return path;
  }
  return std::nullopt;
}

std::string shell_quote(std::string_view word) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-+=%@:,./").find(c) != std::string_view::npos;
  };
  const bool placeholder = word == "{server}" || word == "{device}";
  if (placeholder || (!word.empty() && std::ranges::all_of(word, plain))) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) {
    if (c == '\'') {
      quoted += R"('\'')";
    } else if (c != '\n' && std::iscntrl(static_cast<unsigned char>(c)) != 0) {
      // A terminal would act on it, and not show it.
      quoted += fmt::format(R"sh('"$(printf '\{:03o}')"')sh", static_cast<int>(c));
    } else {
      quoted += c;
    }
  }
  return quoted + '\'';
}

std::string shell_join(const Words& words) {
  Words quoted;
  for (const std::string& word : words) quoted.push_back(shell_quote(word));
  return join(quoted, " ");
}

}  // namespace fabric::launch
