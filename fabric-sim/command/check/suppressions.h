// Suppression files, in the sanitizers' format: one `KIND:PATTERN` on each line.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "command/stacks/frame.h"

namespace fabric::check {

class Suppressions {
 public:
  static constexpr std::size_t kMaxFileSize = 1 << 20;

  // Both add to what is there. They throw launch::Refusal, which names the file and the line.
  void parse(std::string_view text, const std::string& file);
  void load(const std::string& file);

  // Whether a line for that kind matches the function, source file or module of any frame.
  bool covers(std::string_view kind, const stacks::Frames& frames) const;

 private:
  struct Line {
    std::string kind;  // "*" for any
    std::string pattern;
  };
  std::vector<Line> lines_;
};

// Whether any part of the text matches. `*` stands for anything, and `^` and `$` for its ends.
bool matches(std::string_view pattern, std::string_view text);

}  // namespace fabric::check
