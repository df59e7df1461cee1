// Faults in GoogleTest. Needs C++17.
//
//   class Client : public fabric_sim::Test {};
//
//   TEST_F(Client, ReconnectsAfterAPartition) {
//     {
//       fabric_sim::Fault cut("partition");
//       client.send("hello");
//       ASSERT_TRUE(wait_for("BROKEN"));
//     }
//     ASSERT_TRUE(wait_for("ESTABLISHED"));
//   }
#pragma once

#include <fabric-sim/api.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstdint>
#include <string>
#include <utility>

namespace fabric_sim {

using Timeout = std::chrono::milliseconds;

// Long enough for a loaded CI runner. Only a failing test waits it out.
inline constexpr Timeout kPatience = std::chrono::seconds(30);

namespace detail {

// As with a condition variable, a negative time has passed already. One beyond 24 days is for ever.
inline int timeout_ms(Timeout timeout) {
  if (timeout.count() > INT_MAX) return -1;
  return static_cast<int>(std::max(timeout, Timeout::zero()).count());
}

}  // namespace detail

// The result of a call of the C API, as something to assert.
inline testing::AssertionResult succeeded(int result) {
  if (result >= 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << fabric_sim_error();
}

// Whether this run can carry out the rule; if not, the message says why.
inline testing::AssertionResult supports(const std::string& rule) {
  return succeeded(fabric_sim_check(rule.c_str()));
}

// A rule that lasts as long as this object. The test fails if the rule is refused, or never fires.
class Fault {
 public:
  explicit Fault(std::string rule) : rule_(std::move(rule)), id_(fabric_sim_add(rule_.c_str())) {
    if (id_ < 0) ADD_FAILURE() << fabric_sim_error();
  }
  Fault(const Fault&) = delete;
  Fault& operator=(const Fault&) = delete;
  ~Fault() {
    remove();
    if (id_ > 0 && must_fire_ && fired() == 0) ADD_FAILURE() << "'" << rule_ << "' never fired";
  }

  int id() const { return id_; }
  void may_not_fire() { must_fire_ = false; }

  std::uint64_t matched() const { return counts().first; }
  std::uint64_t fired() const { return counts().second; }
  testing::AssertionResult wait_fired(std::uint64_t times = 1, Timeout timeout = kPatience) const {
    return succeeded(fabric_sim_wait_fired(id_, times, detail::timeout_ms(timeout)));
  }

  void release() const { EXPECT_TRUE(succeeded(fabric_sim_release(id_))); }

  // Ends the rule before the end of its scope.
  void remove() {
    if (id_ < 0 || std::exchange(removed_, true)) return;
    EXPECT_TRUE(succeeded(fabric_sim_remove(id_)));
  }

 private:
  std::pair<std::uint64_t, std::uint64_t> counts() const {
    std::pair<std::uint64_t, std::uint64_t> both;
    EXPECT_TRUE(succeeded(fabric_sim_counts(id_, &both.first, &both.second)));
    return both;
  }

  std::string rule_;
  int id_;
  bool must_fire_ = true;
  bool removed_ = false;
};

// Watches the run's events from the start of each test. Outside a run, the test fails.
class Test : public testing::Test {
 protected:
  Test() { open_watch(); }
  ~Test() override { fabric_sim_watch_close(watch_); }

  // Each event satisfies one wait. Node 0 is any node.
  testing::AssertionResult wait_for(const std::string& event, int node = 0,
                                    Timeout timeout = kPatience) {
    return succeeded(
        fabric_sim_wait_event(watch_, event.c_str(), node, detail::timeout_ms(timeout)));
  }

  // How often the event has been seen in this test.
  int seen(const std::string& event, int node = 0) {
    const int count = fabric_sim_count_events(watch_, event.c_str(), node);
    EXPECT_TRUE(succeeded(count));
    return count;
  }

 private:
  // A fatal failure here keeps GoogleTest from running SetUp() and the test.
  void open_watch() { ASSERT_TRUE(succeeded(fabric_sim_watch_open(&watch_))); }

  fabric_sim_watch* watch_ = nullptr;
};

}  // namespace fabric_sim
