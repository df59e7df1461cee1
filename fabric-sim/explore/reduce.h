// Delta debugging (Zeller and Hildebrandt's ddmin). Pure.
#pragma once

#include <functional>

#include "run/words.h"

namespace fabric::explore {

// A part of `items`, in their order, that still fails, and from which no one item can be taken.
// All of them together must fail, and none at all must not. No list is asked about twice.
run::Words reduce(run::Words items, const std::function<bool(const run::Words&)>& fails);

}  // namespace fabric::explore
