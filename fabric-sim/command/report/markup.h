// Any bytes as text of an HTML or XML document.
#pragma once

#include <string>
#include <string_view>

namespace fabric::report {

// Safe in an element and in a quoted attribute. What XML cannot hold at all, such as control
// characters and bytes that are not UTF-8, becomes U+FFFD.
std::string escaped(std::string_view text);

}  // namespace fabric::report
