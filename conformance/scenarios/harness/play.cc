#include "harness/play.h"

#include <fabric-sim/gtest.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <list>
#include <sstream>
#include <stdexcept>
#include <thread>
#include <utility>

#include "harness/causes.h"
#include "harness/copies.h"
#include "harness/shared_run.h"

namespace scenarios {
namespace {

Result play_in_a_new_run(const Options& options) {
  Options words{"run"};
  words.insert(words.end(), options.begin(), options.end());
  words.insert(words.end(), common_options.begin(), common_options.end());
  if (std::ranges::count(words, "--timeout") == 0) words.insert(words.end(), {"--timeout", "3m"});
  const std::string result =
      testing::TempDir() + "scenario-" + std::to_string(::getpid()) + ".json";
  words.insert(words.end(), {"--result", result});
  const int log = checked(::memfd_create("log", MFD_CLOEXEC), "memfd_create");
  const int status =
      exit_status(start_copy(words, Role::kPlayer, 0, log, {STDOUT_FILENO, STDERR_FILENO}));
  std::ostringstream output;
  output << std::ifstream("/proc/self/fd/" + std::to_string(log)).rdbuf();
  ::close(log);
  if (status == 0 && on_sim()) check_causes(options, result);
  ::unlink(result.c_str());
  return {status, output.str()};
}

void judge(const Result& result) {
  const bool beyond_back_end =
      result.status == kRefused && result.output.find(" cannot do ") != std::string::npos;
  if (beyond_back_end && !on_sim())
    GTEST_SKIP() << result.output.substr(0, result.output.rfind('\n'));
  EXPECT_EQ(result.status, 0) << result.output;
}

// Does for a shared run what `fabric-sim run` would have done with the options.
std::list<fabric_sim::Fault> add_rules(const Options& options) {
  const Options rules = faults_in(options).rules;
  for (const std::string& rule : rules) {
    if (fabric_sim::supports(rule)) continue;
    std::fprintf(stderr, "%s\n", fabric_sim_error());
    std::exit(kRefused);
  }
  std::list<fabric_sim::Fault> faults(rules.begin(), rules.end());
  if (!faults.empty()) first_rule = faults.front().id();
  return faults;
}

void play_own_part(const Options& options, const Part& on_node_1, const Part& on_node_2) {
  SCOPED_TRACE("on node " + std::to_string(fabric_sim_node()));
  const bool leads = fabric_sim_node() == 1;
  const std::list<fabric_sim::Fault> faults = add_rules(self.shares && leads ? options : Options());
  if (!on_node_2) {
    Partner absent(false);
    return on_node_1(absent);
  }
  Partner partner(true);
  (leads ? on_node_1 : on_node_2)(partner);
  if (self.shares) {
    EXPECT_FALSE(partner.exchange(testing::Test::HasFailure())) << "the other node's part failed";
  } else if (partner.pid() != 0) {
    EXPECT_EQ(partner.wait(), 0) << "node 2's part failed";
  }
}

}  // namespace

Partner::Partner(bool present) {
  if (fabric_sim_node() == 2) {
    socket_ = STDIN_FILENO;
    life_ = self.life;
  } else if (present && self.shares) {
    socket_ = summon_partner();
  } else if (present) {
    restart();
  }
}

Partner::~Partner() {
  if (socket_ >= 0) ::close(socket_);
}

std::string Partner::address() const {
  return std::getenv(fabric_sim_node() == 1 ? "FABRIC_ADDR_2" : "FABRIC_ADDR_1");
}

void Partner::restart() {
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  if (socket_ >= 0) ::close(socket_);
  socket_ = ends[0];
  pid_ = start_copy({"on", "2"}, Role::kPlayer, ++life_, ends[1], {STDIN_FILENO});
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
  if (self.role == Role::kOriginal && self.shares) return judge(play_in_a_shared_run(options));
  play_alone(options, on_node_1, on_node_2);
}

void play_alone(const Options& options, const Part& on_node_1, const Part& on_node_2) {
  if (self.role == Role::kOriginal) return judge(play_in_a_new_run(options));
  play_own_part(options, on_node_1, on_node_2);
}

// The pause grows, so that a long wait leaves the processor to what it waits for.
void await(const std::string& what, const std::function<bool()>& happened) {
  using namespace std::chrono_literals;
  const Clock::time_point start = Clock::now();
  while (!happened()) {
    const Clock::duration waited = Clock::now() - start;
    if (waited > kPatience) throw std::runtime_error("gave up waiting for " + what);
    std::this_thread::sleep_for(std::clamp<Clock::duration>(waited / 4, 200us, 20ms));
  }
}

}  // namespace scenarios

int main(int argc, char** argv) try {
  testing::InitGoogleTest(&argc, argv);
  scenarios::take_arguments({argv + 1, argv + argc});
  if (scenarios::self.role == scenarios::Role::kHost) {
    const std::string test = scenarios::host_players();
    if (test.empty()) return 0;
    testing::GTEST_FLAG(filter) = test;
  }
  return RUN_ALL_TESTS();
} catch (const std::exception& error) {
  std::fprintf(stderr, "scenarios: %s\n", error.what());
  return EXIT_FAILURE;
}
