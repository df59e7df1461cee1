#include "harness/copies.h"

#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <system_error>

namespace scenarios {
namespace {

constexpr std::string_view kLifeFlag = "--life=";
constexpr const char* kHostFlag = "--host";

std::filesystem::path own_path() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace

void take_arguments(Options arguments) {
  for (std::string& word : arguments) {
    if (word == "--share-runs") {
      self.shares = true;
    } else if (word == kHostFlag) {
      self = {.role = Role::kHost, .life = 1, .shares = true};
    } else if (word.starts_with(kLifeFlag)) {
      self = {.role = Role::kPlayer, .life = std::stoi(word.substr(kLifeFlag.size()))};
    } else {
      common_options.push_back(std::move(word));
    }
  }
  if (self.role == Role::kOriginal) return;
  ::unsetenv("GTEST_TOTAL_SHARDS");  // the original has taken its share already
  ::unsetenv("GTEST_SHARD_INDEX");
}

std::string installed(const std::string& path) { return own_path().parent_path() / "../.." / path; }

std::string current_test() {
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  return std::string(test.test_suite_name()) + "." + test.name();
}

pid_t start_copy(Options words, Role role, int life, int fd, std::initializer_list<int> streams) {
  words.insert(words.begin(), installed("bin/fabric-sim"));
  words.insert(words.end(), {"--", own_path(), "--gtest_brief=1", "--gtest_repeat=1"});
  if (role == Role::kHost) {
    words.emplace_back(kHostFlag);
  } else {
    words.push_back(std::string(kLifeFlag) + std::to_string(life));
    words.push_back("--gtest_filter=" + current_test());
  }
  words.insert(words.end(), common_options.begin(), common_options.end());
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (const int stream : streams) ::posix_spawn_file_actions_adddup2(&actions, fd, stream);
  pid_t pid = 0;
  const int error = ::posix_spawn(&pid, argv[0], &actions, nullptr, argv.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), words[0]);
  return pid;
}

int exit_status(pid_t pid) {
  int status = 0;
  checked(TEMP_FAILURE_RETRY(::waitpid(pid, &status, 0)), "waitpid");
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int checked(long result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return static_cast<int>(result);
}

}  // namespace scenarios
