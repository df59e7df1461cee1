// Keeps a program in the run when it is started with a fresh environment, as by `env -i`.
//
// The run's variables are copied when the process starts, and added to any environment that has
// lost both FABRIC_RUN and our libraries. One that has lost only one of them was changed on
// purpose: `env -u LD_PRELOAD` is the way to leave the fabric. The child of a vfork calls these
// hooks, so they use only the stack.
//
// A program also stays on its node. Launchers such as MPICH's hand each rank the environment that
// mpirun had, which names another.
#include <alloca.h>
#include <spawn.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "interposer/loader/next.h"
#include "shared/board/host_names.h"
#include "shared/board/mark.h"

namespace fabric::interposer {
namespace {

using Strings = char* const*;

// Each is NAME=VALUE. Null outside a run, and never destroyed.
constinit std::vector<std::string>* run_variables = nullptr;
constinit const std::string* ssh_stand_in = nullptr;

// The variable that begins so, as NAME=VALUE; empty if there is none.
std::string_view variable_in(Strings environment, std::string_view start) {
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    if (std::string_view(*environment).starts_with(start)) return *environment;
  }
  return {};
}

std::string_view name_in(std::string_view variable) {
  return variable.substr(0, variable.find('=') + 1);
}

bool has_our_preloads(Strings environment) {
  return variable_in(environment, "LD_PRELOAD=").find("/libfabric-sim-") != std::string_view::npos;
}

// Our part goes after the program's own.
bool is_list(std::string_view variable) {
  return variable.starts_with("LD_") || variable.starts_with("ASAN_");
}

// The user's own preloads are not ours to keep, but a sanitizer build of ours needs its runtime.
std::string own_preloads(std::string_view all) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  return std::string(all);
#else
  const std::size_t first = all.find("/libfabric-sim-");
  if (first == std::string_view::npos) return std::string(name_in(all));
  return std::string(name_in(all)).append(all.substr(all.find_last_of("=: ", first) + 1));
#endif
}

// Not by unsetenv(): bash has one of its own, which does nothing before its main().
void forget_placing() {
  if (environ == nullptr) return;
  char** kept = environ;
  for (char** next = environ; *next != nullptr; ++next) {
    if (!std::string_view(*next).starts_with(board::kPlacedVariable)) *kept++ = *next;
  }
  *kept = nullptr;
}

[[gnu::constructor]] void copy_run_variables() {
  FABRIC_NEXT(execve);
  FABRIC_NEXT(execvpe);
  forget_placing();
  const std::string_view directory = variable_in(environ, "FABRIC_RUN=");
  const std::string_view preloads = variable_in(environ, "LD_PRELOAD=");
  if (directory.empty() || preloads.empty()) return;
  // Without that, a server's report would be an exit status of 1, which counts for nothing.
  const bool aborts =
      variable_in(environ, "ASAN_OPTIONS=").find("abort_on_error=1") != std::string_view::npos;
  ssh_stand_in =
      new std::string(std::string(directory.substr(name_in(directory).size())) + "/bin/ssh");
  run_variables = new std::vector<std::string>{
      own_preloads(preloads),
      std::string("ASAN_OPTIONS=verify_asan_link_order=0") + (aborts ? ":abort_on_error=1" : ""),
      "LD_LIBRARY_PATH=" + std::string(directory.substr(name_in(directory).size())) + "/lib"};
  for (Strings next = environ; *next != nullptr; ++next) {
    for (const char* start :
         {"FABRIC_RUN=", "FABRIC_ROLE", "FABRIC_NODE", "FABRIC_ADDR", "FABRIC_DEVICE=",
          "FABRIC_HOSTFILE=", "FABRIC_INTERFACE=", "FABRIC_POLL_HOOK=", "DAT_OVERRIDE="}) {
      if (std::string_view(*next).starts_with(start)) run_variables->emplace_back(*next);
    }
  }
}

// Whether the environment is that of another node of this run, and not by fabric-sim's own doing.
bool is_other_nodes(Strings given) {
  const auto is_unchanged = [&](std::string_view name) {
    return std::ranges::count(*run_variables, variable_in(given, name)) != 0;
  };
  return is_unchanged("FABRIC_RUN=") && !is_unchanged("FABRIC_NODE=") &&
         variable_in(given, board::kPlacedVariable).empty();
}

// The variable as this node has it. A dat.conf of the user's own is the same on all.
char* on_own_node(char* variable) {
  const std::string_view name = name_in(variable);
  const bool names_node =
      name == "FABRIC_NODE=" || name == "FABRIC_ADDR=" || name == "FABRIC_DEVICE=" ||
      (name == "DAT_OVERRIDE=" && std::strstr(variable, "/fabric-run-") != nullptr);
  for (std::string& ours : *run_variables) {
    if (names_node && ours.starts_with(name)) return ours.data();
  }
  return variable;
}

// Calls start() with the environment that the new program is to have.
template <typename Start>
int within_run(Strings given, Start start) {
  if (run_variables == nullptr) return start(given);
  const bool fresh = variable_in(given, "FABRIC_RUN=").empty() && !has_our_preloads(given);
  if (!fresh && !is_other_nodes(given)) return start(given);
  std::size_t count = 0;
  while (given != nullptr && given[count] != nullptr) ++count;
  auto** const all =
      static_cast<char**>(alloca((count + run_variables->size() + 1) * sizeof(char*)));
  if (!fresh) {
    *std::transform(given, given + count, all, on_own_node) = nullptr;
    return start(all);
  }
  char** end = std::copy_n(given, count, all);
  for (std::string& ours : *run_variables) {
    const std::string_view name = name_in(ours);
    char** const theirs =
        std::find_if(all, end, [&](std::string_view other) { return other.starts_with(name); });
    if (theirs == end) {
      *end++ = ours.data();
    } else if (is_list(name)) {
      auto* both = static_cast<char*>(alloca(std::strlen(*theirs) + ours.size() + 1));
      char* rest = stpcpy(both, *theirs);
      if (name != *theirs) *rest++ = ':';  // an empty entry would mean the working directory
      stpcpy(rest, ours.c_str() + name.size());
      *theirs = both;
    }
  }
  *end = nullptr;
  return start(all);
}

std::string_view after_last(char separator, std::string_view text) {
  return text.substr(text.rfind(separator) + 1);
}

// The stand-in for ssh is first in the PATH. This also takes there a call that names a node and
// goes round the PATH, as scp's does, or has another.
const char* program_for(const char* path, Strings arguments, Strings environment) {
  if (ssh_stand_in == nullptr || after_last('/', path) != "ssh" || arguments[0] == nullptr ||
      after_last('/', arguments[0]) != "ssh" || !has_our_preloads(environment)) {
    return path;
  }
  for (; *arguments != nullptr; ++arguments) {
    if (board::number_in_host_name(after_last('@', *arguments))) return ssh_stand_in->c_str();
  }
  return path;
}

int execute(const char* path, Strings arguments, Strings environment) {
  return within_run(environment, [&](Strings all) {
    return FABRIC_NEXT(execve)(program_for(path, arguments, all), arguments, all);
  });
}

int search_and_execute(const char* file, Strings arguments, Strings environment) {
  return within_run(environment, [&](Strings all) {
    return FABRIC_NEXT(execvpe)(program_for(file, arguments, all), arguments, all);
  });
}

// For execl and its like. With `has_environment`, one follows the null that ends the arguments.
int execute_list(decltype(execute) function, const char* file, const char* first, va_list rest,
                 bool has_environment) {
  va_list ahead;
  va_copy(ahead, rest);
  std::size_t count = 1;
  for (const char* word = first; word != nullptr; word = va_arg(ahead, const char*)) ++count;
  va_end(ahead);
  auto** const arguments = static_cast<char**>(alloca(count * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (std::size_t i = 1; i < count; ++i) arguments[i] = va_arg(rest, char*);
  return function(file, arguments, has_environment ? va_arg(rest, Strings) : environ);
}

}  // namespace

#define FABRIC_LIST_HOOK(name, function, has_environment)                          \
  FABRIC_HOOK int name(const char* file, const char* first, ...) noexcept {        \
    va_list rest;                                                                  \
    va_start(rest, first);                                                         \
    const int result = execute_list(function, file, first, rest, has_environment); \
    va_end(rest);                                                                  \
    return result;                                                                 \
  }
FABRIC_LIST_HOOK(execl, execute, false)
FABRIC_LIST_HOOK(execle, execute, true)
FABRIC_LIST_HOOK(execlp, search_and_execute, false)

FABRIC_HOOK int execv(const char* path, Strings arguments) noexcept {
  return execute(path, arguments, environ);
}
FABRIC_HOOK int execve(const char* path, Strings arguments, Strings environment) noexcept {
  return execute(path, arguments, environment);
}
FABRIC_HOOK int execvp(const char* file, Strings arguments) noexcept {
  return search_and_execute(file, arguments, environ);
}
FABRIC_HOOK int execvpe(const char* file, Strings arguments, Strings environment) noexcept {
  return search_and_execute(file, arguments, environment);
}
FABRIC_HOOK int fexecve(int fd, Strings arguments, Strings environment) noexcept {
  return within_run(environment,
                    [&](Strings all) { return FABRIC_NEXT(fexecve)(fd, arguments, all); });
}
FABRIC_HOOK int execveat(int directory, const char* path, Strings arguments, Strings environment,
                         int flags) noexcept {
  return within_run(environment, [&](Strings all) {
    return FABRIC_NEXT(execveat)(directory, path, arguments, all, flags);
  });
}

FABRIC_HOOK int posix_spawn(pid_t* child, const char* path,
                            const posix_spawn_file_actions_t* actions,
                            const posix_spawnattr_t* attributes, Strings arguments,
                            Strings environment) {
  return within_run(environment, [&](Strings all) {
    return FABRIC_NEXT(posix_spawn)(child, program_for(path, arguments, all), actions, attributes,
                                    arguments, all);
  });
}
FABRIC_HOOK int posix_spawnp(pid_t* child, const char* file,
                             const posix_spawn_file_actions_t* actions,
                             const posix_spawnattr_t* attributes, Strings arguments,
                             Strings environment) {
  return within_run(environment, [&](Strings all) {
    return FABRIC_NEXT(posix_spawnp)(child, program_for(file, arguments, all), actions, attributes,
                                     arguments, all);
  });
}

}  // namespace fabric::interposer
