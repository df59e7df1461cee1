#include "command/sweep/baseline.h"

namespace fabric::sweep {

Usual learn_usual(Pool& pool, const Recording& clean) {
  Usual usual = usual_in(clean);
  if (!clean.outcome.options.linger) return usual;
  learn_idle_places(clean, usual);

  launch::Options alone = with_faults(clean.outcome.options, {});
  alone.command = {"true"};
  alone.linger = Duration::zero();
  alone.pins.clear();
  alone.verify.clear();
  alone.expect.clear();
  alone.until.clear();
  // Clients among the roles stay away too.
  for (launch::Role& role : alone.roles) {
    if (!role.wait) continue;
    role.command = launch::shell_command("true");
    role.ready = {launch::Readiness::Sign::kNone};
  }
  learn_idle_places(pool.run(alone).recording, usual);
  return usual;
}

}  // namespace fabric::sweep
