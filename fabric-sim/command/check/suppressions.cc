#include "command/check/suppressions.h"

#include <fmt/core.h>

#include <algorithm>

#include "command/launch/files.h"
#include "command/launch/status.h"
#include "command/launch/words.h"
#include "shared/rules/spelling.h"
#include "shared/trace/misuse.h"

namespace fabric::check {
namespace {

// What is wrong with a line; empty if nothing is.
std::string fault_in(std::string_view kind, std::string_view pattern) {
  std::vector<std::string_view> kinds;
  kinds.reserve(trace::kMisuses.size());
  for (const trace::MisuseSpec& spec : trace::kMisuses) kinds.push_back(spec.name);
  if (kind != "*" && std::ranges::count(kinds, kind) == 0) {
    return rules::unknown_word("kind", kind, kinds);
  }
  if (pattern.empty()) return "a function, source file or library must follow the colon, or *";
  return "";
}

}  // namespace

void Suppressions::parse(std::string_view text, const std::string& file) {
  std::size_t number = 1;
  const auto refuse = [&](const std::string& cause) {
    throw launch::Refusal(fmt::format("{}:{}: {}", rules::printable(file), number, cause));
  };
  if (text.size() > kMaxFileSize) {
    refuse(fmt::format("a suppression file has at most {} MiB", kMaxFileSize >> 20));
  }
  if (text.find('\0') != text.npos) refuse("this is not UTF-8 text; save the file as UTF-8");
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);

  std::string unix_text = launch::replace_all(std::string(text), "\r\n", "\n");
  std::ranges::replace(unix_text, '\r', '\n');
  for (const std::string& whole : launch::split(unix_text, '\n')) {
    const std::size_t comment = std::min(whole.find(" #"), whole.find("\t#"));
    const std::string_view line = rules::trimmed(std::string_view(whole).substr(0, comment));
    if (!line.empty() && !line.starts_with('#')) {
      const std::size_t colon = line.find(':');
      if (colon == line.npos) refuse("expected KIND:PATTERN, such as shared-buffer:post_receives");
      const std::string_view kind = rules::trimmed(line.substr(0, colon));
      const std::string_view pattern = rules::trimmed(line.substr(colon + 1));
      if (const std::string fault = fault_in(kind, pattern); !fault.empty()) refuse(fault);
      lines_.push_back({std::string(kind), std::string(pattern)});
    }
    ++number;
  }
}

void Suppressions::load(const std::string& file) {
  parse(launch::read_file(file, kMaxFileSize), file);
}

bool Suppressions::covers(std::string_view kind, const stacks::Frames& frames) const {
  return std::ranges::any_of(lines_, [&](const Line& line) {
    const auto names = [&](const stacks::Frame& frame) {
      return matches(line.pattern, frame.function) || matches(line.pattern, frame.file) ||
             matches(line.pattern, frame.module);
    };
    return (line.kind == "*" || line.kind == kind) && std::ranges::any_of(frames, names);
  });
}

bool matches(std::string_view pattern, std::string_view text) {
  if (text.empty()) return false;
  bool at_start = pattern.starts_with('^');
  if (at_start) pattern.remove_prefix(1);
  const bool to_end = pattern.ends_with('$');
  if (to_end) pattern.remove_suffix(1);

  for (;; at_start = false) {
    const std::size_t star = pattern.find('*');
    const std::string_view piece = pattern.substr(0, star);
    if (star == pattern.npos && to_end) return at_start ? text == piece : text.ends_with(piece);
    const std::size_t found = text.find(piece);
    if (found == text.npos || (at_start && found != 0)) return false;
    if (star == pattern.npos) return true;
    text.remove_prefix(found + piece.size());
    pattern.remove_prefix(star + 1);
  }
}

}  // namespace fabric::check
