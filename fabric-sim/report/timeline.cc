#include "report/timeline.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "report/story.h"

namespace fabric::report {
namespace {

std::string render(const Line& line, Duration origin, bool colour, bool name_connection) {
  const trace::Entry& entry = *line.entry;
  const char* mark = line.tone == Tone::kFault ? "!" : line.tone == Tone::kTrouble ? "x" : " ";
  std::string text = fmt::format("{} {}", mark, line.in_full());
  if (name_connection && entry.conn != 0 && line.count == 1) {
    text += fmt::format(" [connection {}]", entry.conn);
  }
  if (colour && line.tone != Tone::kPlain) {
    text = fmt::format("\033[{}m{}\033[0m", line.tone == Tone::kFault ? 33 : 31, text);
  }
  return fmt::format("{:10.1f} ms  {:<8} {}\n", milliseconds_in(entry.time - origin),
                     entry.node == 0 ? "" : fmt::format("node {}", entry.node), text);
}

}  // namespace

std::vector<trace::Entry> essentials(std::span<const trace::Entry> entries) {
  std::vector<trace::Entry> kept = as_programs_saw_it(entries);
  std::erase_if(kept, [](const trace::Entry& entry) {
    return entry.kind == trace::Kind::kMessage || entry.kind == trace::Kind::kState;
  });
  return kept;
}

std::string timeline(std::span<const trace::Entry> entries, TimelineStyle style) {
  const std::vector<trace::Entry> kept = essentials(entries);
  const std::vector<Line> lines = story_of(style.verbose ? entries : kept);
  const bool several =
      std::ranges::any_of(entries, [](const trace::Entry& entry) { return entry.conn > 1; });
  std::string text;
  for (const Line& line : lines) {
    text += render(line, lines.front().entry->time, style.colour, several);
  }
  return text;
}

bool wants_colour(int fd) { return ::isatty(fd) != 0 && std::getenv("NO_COLOR") == nullptr; }

}  // namespace fabric::report
