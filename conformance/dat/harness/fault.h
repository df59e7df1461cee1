// Faults beneath the provider, each for one scope.
#pragma once

#include <fabric-sim/gtest.h>

namespace conformance {

class Fault : public fabric_sim::Fault {
 public:
  enum Firing { kMustFire, kMayNotFire };

  // Skips the test if the run cannot carry out the rule.
  explicit Fault(const std::string& rule, Firing firing = kMustFire);
  void fires() const;
};

// Rules belong to the run, so those of a test that ended early would meet the next one.
void remove_all_faults();

}  // namespace conformance
