// Keeps the coverage matrix honest: no forged DAT result, and what follows a fault is put down to
// it.
#include "harness/fault.h"

#include "harness/check.h"
#include "harness/observations.h"
#include "harness/settings.h"

namespace conformance {
namespace {

const std::string& admitted(const std::string& rule) {
  if (rule.find("call=dat_") != rule.npos) fail("'" + rule + "' would forge a DAT result");
  const int refusal = fabric_sim_check(rule.c_str());
  if (refusal == -ENOTCONN || refusal == -EOPNOTSUPP) skip(fabric_sim_error());
  const bool on_the_link = rule.starts_with("drop");
  if (on_the_link && fabric_sim_backend() != std::string_view("sim")) {
    skip("both ends are on one node, and only sim puts the link between those");
  }
  mark_provoked(on_the_link ? Origin::kLink : Origin::kForged);
  return rule;
}

}  // namespace

Fault::Fault(const std::string& rule, Firing firing) : fabric_sim::Fault(admitted(rule)) {
  if (firing == kMayNotFire) may_not_fire();
}

void Fault::fires() const {
  EXPECT_TRUE(wait_fired(1, std::chrono::duration_cast<fabric_sim::Timeout>(settings.patience())));
}

void remove_all_faults() {
  // Ids count up, and a removed rule keeps its counts.
  static int next = 1;
  for (; fabric_sim_counts(next, nullptr, nullptr) == 0; ++next) fabric_sim_remove(next);
}

}  // namespace conformance
