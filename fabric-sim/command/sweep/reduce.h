// Delta debugging (Zeller and Hildebrandt's ddmin). Pure.
#pragma once

#include <functional>

#include "command/launch/words.h"

namespace fabric::sweep {

// A part of `items`, in their order, that still fails, and from which no one item can be taken.
// All of them together must fail, and none at all must not. No list is asked about twice.
launch::Words reduce(launch::Words items, const std::function<bool(const launch::Words&)>& fails);

}  // namespace fabric::sweep
