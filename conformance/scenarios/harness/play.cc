#include "harness/play.h"

#include <fabric-sim/api.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <thread>
#include <utility>

namespace scenarios {
namespace {

// Zero on node 1, and the life of the process on node 2. Not set outside the run.
constexpr const char* kLifeVariable = "SCENARIO_LIFE";

Options extra_options;

std::string own_path() {
  std::array<char, 4096> path{};
  if (::readlink("/proc/self/exe", path.data(), path.size() - 1) < 0)
    throw std::runtime_error("cannot read /proc/self/exe");
  return path.data();
}

// Starts `fabric-sim WORDS -- this test`, with `fd` as each of the streams named.
pid_t start_copy(Options words, int life, int fd, std::initializer_list<int> streams) {
  const std::string self = own_path();
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  words.insert(words.begin(), self.substr(0, self.rfind('/')) + "/../../bin/fabric-sim");
  words.insert(words.end(),
               {"--", "env", "--unset=GTEST_TOTAL_SHARDS", "--unset=GTEST_SHARD_INDEX",
                std::string(kLifeVariable) + "=" + std::to_string(life), self, "--gtest_brief=1",
                "--gtest_repeat=1",
                std::string("--gtest_filter=") + test.test_suite_name() + "." + test.name()});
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
  while (::waitpid(pid, &status, 0) < 0) {
    if (errno != EINTR) throw std::system_error(errno, std::generic_category(), "waitpid");
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void play_in_a_new_run(const Options& options) {
  Options words{"run"};
  words.insert(words.end(), options.begin(), options.end());
  words.insert(words.end(), extra_options.begin(), extra_options.end());
  if (std::ranges::count(words, "--timeout") == 0) words.insert(words.end(), {"--timeout", "3m"});
  const int log = ::memfd_create("log", MFD_CLOEXEC);
  const int status = exit_status(start_copy(words, 0, log, {STDOUT_FILENO, STDERR_FILENO}));
  std::ostringstream output;
  output << std::ifstream("/proc/self/fd/" + std::to_string(log)).rdbuf();
  ::close(log);
  EXPECT_EQ(status, 0) << output.str();
}

}  // namespace

Partner::Partner() {
  if (fabric_sim_node() == 1) {
    restart();
  } else {
    socket_ = STDIN_FILENO;
    life_ = std::atoi(std::getenv(kLifeVariable));
  }
}

Partner::~Partner() { ::close(socket_); }

std::string Partner::address() const {
  return std::getenv(fabric_sim_node() == 1 ? "FABRIC_ADDR_2" : "FABRIC_ADDR_1");
}

void Partner::restart() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "socketpair");
  }
  if (socket_ >= 0) ::close(socket_);
  socket_ = ends[0];
  pid_ = start_copy({"on", "2"}, ++life_, ends[1], {STDIN_FILENO});
  ::close(ends[1]);
}

int Partner::wait() { return exit_status(std::exchange(pid_, 0)); }

void Partner::swap_bytes(void* bytes, std::size_t size) const {
  const auto whole = static_cast<ssize_t>(size);
  if (::send(socket_, bytes, size, MSG_NOSIGNAL) != whole ||
      TEMP_FAILURE_RETRY(::recv(socket_, bytes, size, MSG_TRUNC)) != whole) {
    throw std::runtime_error("the other node's part ended early, or is out of step");
  }
}

void play(const Options& options, const Part& on_node_1, const Part& on_node_2) {
  if (std::getenv(kLifeVariable) == nullptr) return play_in_a_new_run(options);
  SCOPED_TRACE("on node " + std::to_string(fabric_sim_node()));
  Partner partner;
  (fabric_sim_node() == 1 ? on_node_1 : on_node_2)(partner);
  if (partner.pid() != 0) {
    EXPECT_EQ(partner.wait(), 0) << "node 2's part failed";
  }
}

void await(const std::string& what, const std::function<bool()>& happened) {
  const Clock::time_point deadline = Clock::now() + kPatience;
  while (!happened()) {
    if (Clock::now() > deadline) throw std::runtime_error("gave up waiting for " + what);
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

}  // namespace scenarios

// Arguments that GoogleTest does not take, such as `--profile strict`, go to every run.
int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  scenarios::extra_options.assign(argv + 1, argv + argc);
  return RUN_ALL_TESTS();
}
