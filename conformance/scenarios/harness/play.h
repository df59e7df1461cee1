// A test in two parts, on two nodes of a run.
//
// The test program calls itself: play() starts `fabric-sim run` on the current test, whose copy on
// node 1 starts another on node 2. So each test has one play(), and nothing after it.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <string>

#include "harness/fabric.h"

namespace scenarios {

using Clock = std::chrono::steady_clock;

// The wait for what must happen, and the time for which what must not happen is watched for.
inline constexpr auto kPatience = std::chrono::seconds(60);
inline constexpr auto kQuiet = std::chrono::milliseconds(50);

// The process on the other node, reached by a socket that no fault touches.
class Partner {
 public:
  explicit Partner(bool present);
  Partner(const Partner&) = delete;
  Partner& operator=(const Partner&) = delete;
  ~Partner();

  std::string address() const;

  // Returns when both have come this far.
  void meet() { exchange('m'); }
  template <typename Plain>
  Plain exchange(Plain value) {
    swap_bytes(&value, sizeof value);
    return value;
  }

  // These are for play_alone().
  // On node 1: waits for node 2's process to end, and gives its status as a shell would.
  int wait();
  // On node 1: plays node 2's part anew, in its next life. The first is life 1.
  void restart();
  int life() const { return life_; }
  pid_t pid() const { return pid_; }

 private:
  void swap_bytes(void* bytes, std::size_t size) const;

  int socket_ = -1;
  int life_ = 0;
  pid_t pid_ = 0;
};

using Part = std::function<void(Partner&)>;

// Passes if both parts do, and the run ends with status 0. If a back end other than sim refuses one
// of the rules, the test is skipped with that refusal.
void play(const Options& options, const Part& on_node_1, const Part& on_node_2 = {});
// The same, in a run of its own even under --share-runs: for a test that strikes a whole node, or
// counts on a young run.
void play_alone(const Options& options, const Part& on_node_1, const Part& on_node_2 = {});

inline Options recipe(const std::string& name) { return {"--scenario", name}; }
// A recipe's fault lasts some seconds, which a slow machine could outlast. This rule does not end.
inline Options prolonged_recipe(const std::string& name, const std::string& rule) {
  return {"--scenario", name, "--fault", rule};
}
inline Options fault(const std::string& rule, const std::string& time_scale = "1") {
  return {"--fault", rule, "--time-scale", time_scale};
}

// On node 1: the id of the first rule in play()'s options, for the C API. The others follow it.
inline int first_rule = 1;

// Polls, for what no descriptor announces. Throws if it takes longer than kPatience.
void await(const std::string& what, const std::function<bool()>& happened);

}  // namespace scenarios
