// Snapshots as text.
#pragma once

#include <span>
#include <string>

#include "shared/snapshot/table.h"

namespace fabric::report {

// Aligned columns under a heading.
std::string table_as_text(const snapshot::Table& table);

// Addresses, handles and keys are strings, since not every reader of JSON keeps 64 bits.
std::string tables_as_json(std::span<const snapshot::Table> tables,
                           const std::vector<std::string>& gaps);

}  // namespace fabric::report
