// Starts the roles, and plays them.
#include "harness/program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <climits>
#include <csignal>

#include "base/error.h"
#include "harness/connection.h"
#include "harness/settings.h"
#include "harness/tags.h"

namespace conformance {
namespace {

void echo(DAT_CONN_QUAL qualifier) {
  Ia ia;
  const Ep ep(ia);
  Listener test;
  test.address = ia.address();
  test.qualifier = qualifier;
  ep.recv(1);
  ep.connect(test, kVersion);
  ep.hears(DAT_CONNECTION_EVENT_ESTABLISHED);
  ep.receives.completes(1);
  ep.send(2);
  ep.connection.next();
}

void probe() {
  const Pair pair;
  std::printf("address=%s\n", address_text(pair.ia.address()).c_str());
  pair.connect();
  pair.exchange();
}

// The programs for the two versions lie side by side, and their names end in the version.
std::string program_for(const std::string& version) {
  char path[PATH_MAX];
  const size_t size = fabric::checked(readlink("/proc/self/exe", path, sizeof path), "readlink");
  return std::string(path, size - version.size()) + version;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  return pointers;
}

}  // namespace

int play_role(const std::vector<std::string>& words) {
  if (words.size() == 2 && words[0] == "echo") {
    echo(std::stoull(words[1]));
  } else if (words.size() == 1 && words[0] == "probe") {
    probe();
  } else {
    std::fprintf(stderr, "unknown argument %s; try --help\n", words[0].c_str());
    return 2;
  }
  return 0;
}

Program::Program(const Options& options) : output_(memory_file()) {
  std::vector<std::string> words = {program_for(options.version), "--ia=" + settings.ia,
                                    "--timeout-ms=" + std::to_string(settings.timeout.count())};
  if (!beyond_dat()) words.emplace_back("--lenient");
  words.insert(words.end(), options.role.begin(), options.role.end());

  std::vector<std::string> environment = options.environment;  // the first of a name wins
  const fabric::Fd conf = memory_file();
  if (!options.dat_conf.empty()) {
    dprintf(conf.get(), "%s", options.dat_conf.c_str());
    environment.push_back("DAT_OVERRIDE=/proc/self/fd/" + std::to_string(conf.get()));
  }
  for (char** variable = environ; *variable; ++variable) environment.emplace_back(*variable);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output_.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output_.get(), STDERR_FILENO);
  const int error = posix_spawn(&pid_, words[0].c_str(), &actions, nullptr,
                                pointers_to(words).data(), pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fabric::throw_errno("starting " + words[0], error);
}

void Program::freeze() const {
  ::kill(pid_, SIGSTOP);
  waitpid(pid_, nullptr, WUNTRACED);
}

void Program::kill() {
  if (pid_ < 0) return;
  ::kill(pid_, SIGKILL);
  waitpid(std::exchange(pid_, -1), nullptr, 0);
}

std::string Program::ends(bool well, Where where) {
  int status = 0;
  waitpid(std::exchange(pid_, -1), &status, 0);
  std::string output = content_of(output_);
  if (!WIFEXITED(status) || (WEXITSTATUS(status) == 0) != well) {
    fail("the second program ended with wait status " + std::to_string(status) + ":\n" + output,
         where);
  }
  return output;
}

fabric::Fd memory_file() {
  fabric::Fd file(fabric::checked(memfd_create("conformance", 0), "memfd_create"));
  fcntl(file.get(), F_SETFL, O_APPEND);
  return file;
}

std::string content_of(const fabric::Fd& file) {
  std::string text(fabric::checked(lseek(file.get(), 0, SEEK_END), "lseek"), '\0');
  text.resize(fabric::checked(pread(file.get(), text.data(), text.size(), 0), "pread"));
  return text;
}

bool is_listed(const std::string& version) {
  DAT_COUNT count = 0;
  const char* const call = "dat_registry_list_providers";
  dat::observed(call, dat_registry_list_providers(0, &count, nullptr)).type();  // gives the count
  if (count == 0) return false;
  std::vector<DAT_PROVIDER_INFO> entries(count);
  std::vector<DAT_PROVIDER_INFO*> list(count);
  for (DAT_COUNT i = 0; i < count; ++i) list[i] = &entries[i];
  dat::observed(call, dat_registry_list_providers(count, &count, list.data()));
  for (const DAT_PROVIDER_INFO& entry : entries) {
    const std::string its_version =
        std::to_string(entry.dapl_version_major) + '.' + std::to_string(entry.dapl_version_minor);
    if (entry.ia_name == settings.ia && its_version == version) return true;
  }
  return false;
}

}  // namespace conformance
