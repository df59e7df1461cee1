// The layouts of the built-in sources, whose records <fabric-sim/stat.h> declares.
#pragma once

#include <span>

#include "shared/snapshot/table.h"

namespace fabric::snapshot {

std::span<const Layout> built_in_layouts();

// Null if no built-in source has the name.
const Layout* built_in_layout(std::string_view name);

}  // namespace fabric::snapshot
