#include "shared/rules/spelling.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>
#include <utility>

namespace fabric::rules {
namespace {

constexpr std::size_t kLongestWord = 80;
constexpr std::size_t kFewCandidates = 16;

bool same_letter(char left, char right) {
  return std::tolower(static_cast<unsigned char>(left)) ==
         std::tolower(static_cast<unsigned char>(right));
}

// Insertions, deletions, changes, and swaps of neighbours. The word has at most kLongestWord
// letters.
std::size_t edit_distance(std::string_view word, std::string_view candidate) {
  using Row = std::array<std::size_t, kLongestWord + 1>;
  Row older{};
  Row old{};
  Row row{};
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 0; i < candidate.size(); ++i) {
    older = std::exchange(old, row);
    row[0] = i + 1;
    for (std::size_t j = 0; j < word.size(); ++j) {
      const std::size_t change = same_letter(candidate[i], word[j]) ? 0 : 1;
      row[j + 1] = std::min({old[j + 1] + 1, row[j] + 1, old[j] + change});
      if (i > 0 && j > 0 && same_letter(candidate[i], word[j - 1]) &&
          same_letter(candidate[i - 1], word[j])) {
        row[j + 1] = std::min(row[j + 1], older[j - 1] + 1);
      }
    }
  }
  return row[word.size()];
}

// A word that was only cut short, such as "overflow", is as near as one slip.
std::size_t remoteness(std::string_view word, std::string_view candidate) {
  const std::size_t edits = 2 * edit_distance(word, candidate);
  const bool part =
      word.size() >= 3 && std::search(candidate.begin(), candidate.end(), word.begin(), word.end(),
                                      same_letter) != candidate.end();
  return part ? std::min<std::size_t>(edits, 3) : edits;
}

}  // namespace

bool same_word(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right, same_letter);
}

std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates) {
  word = word.substr(0, kLongestWord);
  return std::ranges::min(candidates, {},
                          [&](std::string_view candidate) { return remoteness(word, candidate); });
}

std::string unknown_word(std::string_view kind, std::string_view word,
                         std::span<const std::string_view> candidates) {
  std::string message = "unknown " + std::string(kind) + " " + quoted_word(word) +
                        "; did you mean " + quoted_word(nearest(word, candidates)) + "?";
  if (candidates.size() <= kFewCandidates) message += " (one of: " + listed(candidates) + ")";
  return message;
}

std::string listed(std::span<const std::string_view> words) {
  std::string list;
  for (const std::string_view word : words) list.append(list.empty() ? "" : ", ").append(word);
  return list;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string quoted_word(std::string_view word) {
  return std::string("'")
      .append(printable(word.substr(0, kLongestWord)))
      .append(word.size() > kLongestWord ? "...'" : "'");
}

std::string printable(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    const auto byte = static_cast<unsigned char>(letter);
    if (std::iscntrl(byte) != 0) letter = std::isspace(byte) != 0 ? ' ' : '?';
  }
  return result;
}

}  // namespace fabric::rules
