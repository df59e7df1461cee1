// Lists of words, and the little that is done to them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fabric::launch {

using Words = std::vector<std::string>;

// Empty parts are kept, but empty text has no parts.
Words split(std::string_view text, char separator);
std::string join(const Words& words, std::string_view separator);
std::string replace_all(std::string text, std::string_view from, std::string_view to);

}  // namespace fabric::launch
