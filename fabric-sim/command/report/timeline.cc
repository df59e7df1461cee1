#include "command/report/timeline.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace fabric::report {
namespace {

std::string render(const Line& line, const Cast& cast, Duration origin, bool colour,
                   bool name_connection) {
  const trace::Entry& entry = *line.entry;
  const char* mark = line.tone == Tone::kFault ? "!" : line.tone == Tone::kTrouble ? "x" : " ";
  std::string text = fmt::format("{} {}", mark, line.in_full());
  launch::Words about;
  if (name_connection && entry.conn != 0 && line.count == 1) {
    about.push_back(fmt::format("connection {}", entry.conn));
  }
  if (std::string qps = qps_in(line, cast); !qps.empty()) about.push_back(std::move(qps));
  if (!about.empty()) text += " [" + launch::join(about, ", ") + "]";
  if (colour && line.tone != Tone::kPlain) {
    text = fmt::format("\033[{}m{}\033[0m", line.tone == Tone::kFault ? 33 : 31, text);
  }
  const std::size_t width = cast.longest_program() == 0 ? 0 : cast.longest_program() + 1;
  if (line.cause != nullptr) text += fmt::format("\n{:{}}{}", "", 28 + width, line.reason());
  return fmt::format("{:10.1f} ms  {:<8} {:<{}}{}\n", milliseconds_in(entry.time - origin),
                     entry.node == 0 ? "" : fmt::format("node {}", entry.node),
                     cast.program_of(entry), width, text);
}

}  // namespace

std::string qps_in(const Line& line, const Cast& cast) {
  if (line.tone != Tone::kTrouble && line.entry->kind != trace::Kind::kState) return "";
  const std::string qps = cast.qps_of(*line.entry);
  return qps.empty() || line.count == 1 ? qps : "first " + qps;
}

Events essentials(const sweep::Recording& recording) {
  Events kept = as_programs_saw_it(events_of(recording));
  std::erase_if(kept, [](const Event& event) {
    return event.entry->kind == trace::Kind::kMessage || event.entry->kind == trace::Kind::kState;
  });
  return kept;
}

std::string timeline(const sweep::Recording& recording, TimelineStyle style) {
  const Cast cast(recording.entries);
  const std::vector<Line> lines =
      story_of(style.verbose ? events_of(recording) : essentials(recording), cast);
  const bool several = std::ranges::any_of(
      recording.entries, [](const trace::Entry& entry) { return entry.conn > 1; });
  std::string text;
  for (const Line& line : lines) {
    text += render(line, cast, lines.front().entry->time, style.colour, several);
  }
  return text;
}

bool wants_colour(int fd) { return ::isatty(fd) != 0 && std::getenv("NO_COLOR") == nullptr; }

}  // namespace fabric::report
