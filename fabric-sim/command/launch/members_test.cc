// Finding a run's processes by their environment alone.
#include "command/launch/members.h"

#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "shared/board/standby.h"

namespace fabric::launch {
namespace {

TEST(Members, AreFoundEvenInTheMiddleOfExec) {
  const std::string directory = "/no-run-" + std::to_string(::getpid());
  std::string variable = "FABRIC_RUN=" + directory;
  std::string shell = "/bin/sh";
  std::string flag = "-c";
  std::string script = R"([ $PPID != 1 ] && exec /bin/sh -c "$0" "$0")";
  const std::array<char*, 5> words{shell.data(), flag.data(), script.data(), script.data()};
  const std::array<char*, 2> environment{variable.data()};
  pid_t child = 0;
  ASSERT_EQ(
      ::posix_spawn(&child, shell.c_str(), nullptr, nullptr, words.data(), environment.data()), 0);

  int missed = 0;
  for (int look = 0; look < 60; ++look) missed += find_members(directory).empty() ? 1 : 0;
  ::kill(child, SIGKILL);
  ::waitpid(child, nullptr, 0);
  EXPECT_EQ(missed, 0);
}

TEST(Members, DoNotIncludeAStandby) {
  const auto is_member = [](const char* name) {
    const pid_t child = ::fork();
    if (child == 0) {
      ::prctl(PR_SET_NAME, name);
      ::raise(SIGSTOP);
      ::_exit(0);
    }
    ::waitpid(child, nullptr, WUNTRACED);
    const bool found = !find_members("/no-run", {{::getpid(), 1}}).empty();
    ::kill(child, SIGKILL);
    ::waitpid(child, nullptr, 0);
    return found;
  };
  EXPECT_TRUE(is_member("worker) (1"));
  EXPECT_FALSE(is_member(board::kStandbyName.data()));
}

}  // namespace
}  // namespace fabric::launch
