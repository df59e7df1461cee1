// Reads the lines that make up nearly all of a trace, many times faster than a JSON parser does.
#pragma once

#include <optional>
#include <string_view>

#include "shared/trace/record.h"

namespace fabric::trace {

// Nothing unless the line is exactly as our writer makes it, with text that is ASCII and needs no
// escapes. Any other line may still be a good one.
std::optional<Entry> parse_plain_line(std::string_view line);

}  // namespace fabric::trace
