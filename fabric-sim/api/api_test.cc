// Runs under `fabric-sim run`: see tests/sim/api.bats and tests/vm/faults.bats.
#include <fabric-sim/gtest.h>
#include <gtest/gtest-spi.h>
#include <infiniband/verbs.h>

#include <list>
#include <thread>

extern "C" int failures_under_a_rule_from_c();

namespace {

using namespace std::chrono_literals;

constexpr const char* kRule = "fail call=ibv_get_device_list errno=EIO";

bool lists_devices() {
  ibv_device** const devices = ibv_get_device_list(nullptr);
  if (devices != nullptr) ibv_free_device_list(devices);
  return devices != nullptr;
}

class Api : public fabric_sim::Test {};

TEST_F(Api, KnowsItsRun) {
  EXPECT_EQ(fabric_sim_node(), 1);
  const char* const backend = std::getenv("EXPECTED_BACKEND");
  EXPECT_STREQ(fabric_sim_backend(), backend != nullptr ? backend : "sim");
  EXPECT_EQ(fabric_sim_connections(), 0);
}

TEST_F(Api, AFaultLastsForItsScope) {
  {
    const fabric_sim::Fault fault(std::string(kRule) + " after=1");
    EXPECT_TRUE(lists_devices());
    EXPECT_FALSE(lists_devices());
    EXPECT_EQ(fault.matched(), 2U);
    EXPECT_EQ(fault.fired(), 1U);
  }
  EXPECT_TRUE(lists_devices());
}

TEST_F(Api, WorksFromC) { EXPECT_EQ(failures_under_a_rule_from_c(), 1); }

TEST_F(Api, AFaultThatDoesNothingFailsTheTest) {
  EXPECT_NONFATAL_FAILURE({ fabric_sim::Fault("reject"); }, "'reject' never fired");
  EXPECT_NONFATAL_FAILURE({ fabric_sim::Fault("dorp"); }, "did you mean 'drop'?");
  fabric_sim::Fault("reject").may_not_fire();
}

TEST_F(Api, WaitsForFiringsAndEvents) {
  const fabric_sim::Fault fault(kRule);
  EXPECT_FALSE(fault.wait_fired(1, 1ms));
  EXPECT_FALSE(wait_for("EIO", 0, 1ms)) << "an earlier test's events are not this one's";
  std::thread caller([] { EXPECT_FALSE(lists_devices() || lists_devices()); });
  EXPECT_TRUE(fault.wait_fired(2));
  EXPECT_TRUE(wait_for("EIO"));
  caller.join();

  EXPECT_FALSE(wait_for("EIO", 2, 0ms));
  EXPECT_TRUE(wait_for("EIO", 1)) << "another wait must not have used it up";
  EXPECT_FALSE(wait_for("EIO", 1, 0ms));
  EXPECT_STREQ(fabric_sim_error(), "no EIO within 0 ms");
  EXPECT_EQ(seen("EIO"), 2);
}

TEST_F(Api, AWaitThatCannotSucceedEnds) {
  fabric_sim::Fault fault(kRule);
  EXPECT_FALSE(fault.wait_fired(1, -1ms)) << "a time that has passed is not for ever";
  EXPECT_FALSE(lists_devices());
  std::thread remover([&] { fault.remove(); });
  EXPECT_EQ(fabric_sim_wait_fired(fault.id(), 2, -1), -ENOENT);
  remover.join();
  EXPECT_TRUE(fault.wait_fired(1, fabric_sim::Timeout::max()));
}

TEST_F(Api, RefusesWhatTheBackEndCannotDo) {
  const std::string backend = fabric_sim_backend();
  EXPECT_EQ(fabric_sim_check("drop packet=4"), backend == "sim" ? 0 : -EOPNOTSUPP);
  EXPECT_EQ(fabric_sim_check("drop"), backend == "hca" ? -EOPNOTSUPP : 0);
  if (backend != "rxe") return;

  std::list<fabric_sim::Fault> delays;
  for (int i = 0; i < 6; ++i) delays.emplace_back("delay by=1ms").may_not_fire();
  EXPECT_EQ(fabric_sim_add("corrupt"), -ENOSPC);
}

TEST_F(Api, RefusesBadArguments) {
  EXPECT_EQ(fabric_sim_add(nullptr), -EINVAL);
  EXPECT_EQ(fabric_sim_check("kill node=3"), -EINVAL);
  EXPECT_EQ(fabric_sim_release(-1), -ENOENT);
  EXPECT_EQ(fabric_sim_counts(30000, nullptr, nullptr), -ENOENT);
  EXPECT_EQ(fabric_sim_watch_open(nullptr), -EINVAL);
  EXPECT_EQ(fabric_sim_wait_event(nullptr, "BROKEN", 0, 0), -EINVAL);
  EXPECT_STREQ(wait_for("BORKEN").message(), "unknown event 'BORKEN'; did you mean 'BROKEN'?");
  EXPECT_STREQ(wait_for("BROKEN", -1).message(), "the run has no node -1");
  EXPECT_STREQ(wait_for("SUCCESS").message(),
               "successful completions are recorded only in a run with --out");

  const int rule = fabric_sim_add("reject");
  EXPECT_EQ(fabric_sim_remove(rule), 0);
  EXPECT_EQ(fabric_sim_remove(rule), -ENOENT);
}

}  // namespace
