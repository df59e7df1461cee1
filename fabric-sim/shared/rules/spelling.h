// Help with a mistyped word.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace fabric::rules {

// Ignoring case.
bool same_word(std::string_view left, std::string_view right);

// The candidate that the fewest edits lead to, ignoring case. There must be one.
std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates);

// "unknown KIND 'WORD'; did you mean 'NEAREST'?", and the candidates if they are few.
std::string unknown_word(std::string_view kind, std::string_view word,
                         std::span<const std::string_view> candidates);

// "a, b, c"
std::string listed(std::span<const std::string_view> words);

// Without the white space at its ends.
std::string_view trimmed(std::string_view text);

// In quotes, printable, and cut if it is long.
std::string quoted_word(std::string_view word);

// The text with control characters replaced, so that a message cannot drive the terminal.
std::string printable(std::string_view text);

}  // namespace fabric::rules
