// The tests that do not apply to a kind of adapter. Where a kind only behaves differently, its
// tests stay in, and expect that.
#include <fnmatch.h>

#include <cstdio>
#include <string>

#include "suite.h"

namespace verbs_suite {
namespace {

enum Adapter : unsigned { kRoce = 1, kMlx5 = 2, kInfiniband = 4, kIwarp = 8, kAnyAdapter = 15 };

const struct {
  unsigned on;
  const char* because;
  std::vector<const char*> tests;
} kLeftOut[] = {
    {kAnyAdapter & ~kInfiniband, "it is for InfiniBand", {"Infiniband.*"}},
    {kAnyAdapter & ~kIwarp, "it is for iWARP", {"Iwarp.*"}},
    {kAnyAdapter & ~kMlx5, "it is for a likeness of mlx5 on RoCE", {"Mlx5.*"}},
    {kInfiniband | kIwarp, "only RoCE's GIDs show a port's IPv6 address", {"Cm.ConnectsOverIpv6"}},
    {kIwarp,
     "iWARP has no UC, UD or multicast",
     {"Datagram.*", "*.Uc*", "Errors.*UcAndUdToo", "Errors.OperationThatTheServiceLacks",
      "Cm.TheUdpSpace*", "Cm.AMulticastJoin*"}},
    {kIwarp,
     "iWARP has no atomics, immediate data or extended QPs",
     {"*Atomic*", "*Immediate*", "Transfer.ExtendedQps*", "Queues.TheExtendedCalls*",
      "Process.ThreadsShareAQp*"}},
    {kIwarp,
     "on iWARP a send cannot wait for its receive",
     {"Transfer.ASendWaits*", "Errors.RnrRetries*", "Errors.WhatFollowsAFailure*", "Flushes.Come*",
      "Flushes.OfWhat*", "Flushes.AreLost*"}},
    {kIwarp,
     "it connects a QP by hand, or sets attributes that iWARP has not",
     {"States.*", "Errors.TargetQpWithoutTheRight", "Errors.PathMtus*", "Errors.RetriesRunOut",
      "Errors.SevenRetries*", "Errors.ARetryReaches*", "Queues.StrictFlushes*",
      "Process.AChildServes*", "Process.TwoDevices*", "InProcess.WithNoDescriptorLeft*",
      "InProcess.AChildHears*", "Stopped.A*Peer*", "Stopped.ItsReceivesRunOut",
      "Cm.OptionsReachTheQp", "Cm.AProgramCanMove*"}},
    {kIwarp, "iWARP has no timewait", {"Cm.*Timewait*"}},
};

Adapter adapter_at_hand() {
  const Bench bench;
  if (bench.is_iwarp()) return kIwarp;
  return bench.is_infiniband() ? kInfiniband : bench.is_mlx5() ? kMlx5 : kRoce;
}

const char* reason_to_leave_out(const std::string& test, Adapter adapter) {
  for (const auto& row : kLeftOut) {
    for (const char* pattern : row.tests) {
      if ((row.on & adapter) != 0 && fnmatch(pattern, test.c_str(), 0) == 0) return row.because;
    }
  }
  return nullptr;
}

}  // namespace

void leave_out_what_does_not_apply() {
  const Adapter adapter = adapter_at_hand();
  std::string& filter = testing::GTEST_FLAG(filter);
  if (filter.find('-') == filter.npos) filter += '-';
  const testing::UnitTest& all = *testing::UnitTest::GetInstance();
  for (int i = 0; i < all.total_test_suite_count(); ++i) {
    const testing::TestSuite& topic = *all.GetTestSuite(i);
    for (int j = 0; j < topic.total_test_count(); ++j) {
      const std::string test = std::string(topic.name()) + '.' + topic.GetTestInfo(j)->name();
      if (const char* reason = reason_to_leave_out(test, adapter)) {
        std::printf("[ LEFT OUT ] %s: %s\n", test.c_str(), reason);
        filter += ':' + test;
      }
    }
  }
}

}  // namespace verbs_suite
