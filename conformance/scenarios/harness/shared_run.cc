// The original sends node 1's host a test's name as a line. It gets back what the players print,
// then a zero byte and a byte of status. Node 1's player calls on node 2's host at a socket.
#include "harness/shared_run.h"

#include <fabric-sim/api.h>
#include <infiniband/verbs.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <map>

#include "harness/copies.h"

namespace scenarios {
namespace {

constexpr unsigned kSecondsForATest = 180;

void read_recipe(const std::string& name, Faults& faults) {
  std::ifstream file(installed("share/fabric-sim/recipes/" + name + ".toml"));
  if (!file) throw std::runtime_error("there is no recipe " + name);
  char mark = 0;
  for (std::string key; file >> key;) {
    if ((key != "fault" && key != "time-scale") || !(file >> mark) || mark != '=') continue;
    if (key == "time-scale") file >> faults.time_scale;
    // A bracket or a comma comes before each rule.
    while (key == "fault" && file >> mark && mark != ']' && (file >> std::ws).peek() == '"') {
      file >> std::quoted(faults.rules.emplace_back());
    }
  }
}

class SharedRun {
 public:
  explicit SharedRun(const std::string& time_scale) {
    Options words{"run", "--time-scale", time_scale};
    words.insert(words.end(), common_options.begin(), common_options.end());
    std::array<int, 2> ends{};
    checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
    socket_ = ends[0];
    pid_ = start_copy(words, Role::kHost, 0, ends[1], {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO});
    ::close(ends[1]);
  }
  SharedRun(const SharedRun&) = delete;
  ~SharedRun() {
    finish();
    ::close(socket_);
    ::waitpid(pid_, nullptr, 0);
  }

  Result play(const std::string& test) const {
    const std::string line = test + '\n';
    ::send(socket_, line.data(), line.size(), MSG_NOSIGNAL);
    Result result{.output = read_text()};
    unsigned char status = 0;
    result.status = ::read(socket_, &status, 1) == 1 ? status : -1;
    return result;
  }

  // Gives what it still had to say.
  std::string finish() const {
    ::shutdown(socket_, SHUT_WR);
    return read_text();
  }

 private:
  std::string read_text() const {
    std::string text;
    for (char byte = 0; ::read(socket_, &byte, 1) == 1 && byte != '\0';) text += byte;
    return text;
  }

  int socket_ = -1;
  pid_t pid_ = 0;
};

// `use` is bind or connect.
template <typename Use>
int socket_of_node_2(Use use) {
  sockaddr_un address{.sun_family = AF_UNIX};
  (std::getenv("FABRIC_RUN") + std::string("/host"))
      .copy(address.sun_path, sizeof address.sun_path - 1);
  const int fd = checked(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), "socket");
  checked(use(fd, reinterpret_cast<sockaddr*>(&address), sizeof address), address.sun_path);
  return fd;
}

// Zero in the player.
pid_t fork_player() {
  const pid_t pid = checked(::fork(), "fork");
  if (pid != 0) return pid;
  self.role = Role::kPlayer;
  ::alarm(kSecondsForATest);
  return 0;
}

std::string host_on_node_1() {
  const int listener = socket_of_node_2(::bind);
  checked(::listen(listener, 1), "listen");
  start_copy({"on", "2"}, Role::kHost, 0, listener, {STDIN_FILENO});
  ::close(listener);
  for (std::string test; std::getline(std::cin, test);) {
    const pid_t player = fork_player();
    if (player == 0) return test;
    const std::array<char, 2> ending{'\0', static_cast<char>(exit_status(player))};
    checked(::write(STDOUT_FILENO, ending.data(), ending.size()), "write");
  }
  return {};
}

// Until the run ends.
std::string host_on_node_2() {
  for (;;) {
    const int partner = checked(::accept(STDIN_FILENO, nullptr, nullptr), "accept");
    const pid_t player = fork_player();
    if (player == 0) {
      std::string test(256, '\0');
      test.resize(checked(::read(partner, test.data(), test.size()), "read"));
      checked(::dup2(partner, STDIN_FILENO), "dup2");
      ::close(partner);
      return test;
    }
    ::close(partner);
    exit_status(player);  // its partner has heard how it went
  }
}

}  // namespace

Faults faults_in(const Options& options) {
  Faults faults;
  for (std::size_t i = 0; i + 1 < options.size(); i += 2) {
    if (options[i] == "--scenario") read_recipe(options[i + 1], faults);
    if (options[i] == "--fault") faults.rules.push_back(options[i + 1]);
    if (options[i] == "--time-scale") faults.time_scale = options[i + 1];
  }
  return faults;
}

Result play_in_a_shared_run(const Options& options) {
  static std::map<std::string, SharedRun> runs;
  const std::string time_scale = faults_in(options).time_scale;
  const auto run = runs.try_emplace(time_scale, time_scale).first;
  Result result = run->second.play(current_test());
  if (result.status != 0 && result.status != kRefused) {  // and may have left the run in any state
    result.output += run->second.finish();
    runs.erase(run);
  }
  return result;
}

std::string host_players() {
  // Loads the drivers once for all.
  if (ibv_device** devices = ibv_get_device_list(nullptr)) ibv_free_device_list(devices);
  return fabric_sim_node() == 1 ? host_on_node_1() : host_on_node_2();
}

int summon_partner() {
  const int partner = socket_of_node_2(::connect);
  const std::string test = current_test();
  checked(::write(partner, test.data(), test.size()), "write");
  return partner;
}

}  // namespace scenarios
