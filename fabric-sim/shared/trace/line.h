// A record as one line of JSON, made without allocating.
#pragma once

#include <array>
#include <string_view>

#include "shared/trace/record.h"

namespace fabric::trace {

// The length of the UTF-8 character that the text begins with; zero if it is not one.
std::size_t character_length(std::string_view text);

class Line {
 public:
  static constexpr std::size_t kLongestText = 700;  // as written; a longer one ends in "..."
  static constexpr std::size_t kCapacity = 6400;    // six such texts, a stack, and every number

  explicit Line(const Record& record);

  // With its newline.
  std::string_view text() const { return {bytes_.data(), size_}; }

 private:
  void put(std::string_view bytes);
  void put_string(std::string_view text, std::size_t longest = kLongestText);
  template <typename Number>
  void put_number(Number number);

  std::array<char, kCapacity> bytes_;
  std::size_t size_ = 0;
};

}  // namespace fabric::trace
