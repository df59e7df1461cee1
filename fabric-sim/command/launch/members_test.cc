// Finding a run's processes by their environment alone.
#include "command/launch/members.h"

#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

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

}  // namespace
}  // namespace fabric::launch
