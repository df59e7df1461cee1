#include "command/check/finding.h"

#include <fmt/core.h>

#include <algorithm>

#include "shared/trace/misuse.h"

namespace fabric::check {
namespace {

constexpr std::size_t kFramesShown = 6;
constexpr std::size_t kFindingsShown = 10;

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count == 0 ? "no" : std::to_string(count), noun,
                     count == 1 ? "" : "s");
}

}  // namespace

std::size_t count_errors(std::span<const Finding> findings) {
  return std::ranges::count(findings, true, &Finding::certain);
}

std::string source_of(const Place& place) {
  if (place.stack.empty()) return "";
  const stacks::Frame* own = stacks::users_frame(place.stack);
  return stacks::place_of(own != nullptr ? *own : place.stack.front());
}

std::string headline(const Finding& finding) {
  const std::string source = finding.places.empty() ? "" : source_of(finding.places.front());
  return source.empty() ? finding.kind : finding.kind + " at " + source;
}

std::vector<std::string> lines_of(const Finding& finding) {
  std::vector<std::string> lines{fmt::format("{}: {} on node {}: {}",
                                             finding.certain ? trace::kCertainError : trace::kRisk,
                                             finding.kind, finding.node, finding.message)};
  for (const Place& place : finding.places) {
    const std::string where =
        place.node != finding.node ? fmt::format(", on node {}", place.node) : "";
    lines.push_back(fmt::format("  {} here{}:", place.what, where));
    const auto shown = std::span(place.stack).first(std::min(place.stack.size(), kFramesShown));
    for (const std::string& line : stacks::numbered_lines(shown)) lines.push_back("    " + line);
  }
  lines.push_back("  to mend it: " + finding.remedy);
  return lines;
}

std::vector<std::string> summary_lines(std::span<const Finding> findings, std::size_t suppressed) {
  std::vector<std::string> lines;
  for (const Finding& finding : findings.first(std::min(findings.size(), kFindingsShown))) {
    for (std::string& line : lines_of(finding)) lines.push_back(std::move(line));
  }
  const std::size_t errors = count_errors(findings);
  lines.push_back(fmt::format("--check found {} and {}", counted(errors, "error"),
                              counted(findings.size() - errors, "risk")));
  if (suppressed != 0) lines.back() += fmt::format(", besides {} suppressed", suppressed);
  if (findings.size() > kFindingsShown) {
    lines.back() += fmt::format("; these are the first {}, and --out keeps all", kFindingsShown);
  }
  return lines;
}

}  // namespace fabric::check
