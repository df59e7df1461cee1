// The runs with no fault, from which sweep and shrink learn what is usual.
#pragma once

#include "command/sweep/diagnosis.h"
#include "command/sweep/pool.h"

namespace fabric::sweep {

// `clean` is a run of the options, which has --linger if its servers are to be judged. They are
// then started once more, with no client, to see where they wait for one.
Usual learn_usual(Pool& pool, const Recording& clean);

}  // namespace fabric::sweep
