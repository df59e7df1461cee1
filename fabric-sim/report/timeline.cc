#include "report/timeline.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "faults/spelling.h"

namespace fabric::report {
namespace {

using trace::Entry;
using trace::Kind;

enum class Tone { kPlain, kFault, kTrouble };

struct Line {
  Duration time;
  std::uint32_t node;
  Tone tone;
  std::string text;
  std::string where;  // of the first of those that are folded into the line
  std::size_t count = 1;
};

bool succeeded(const Entry& entry) { return entry.status.ends_with("SUCCESS"); }

bool is_dat(const Entry& entry) {
  return entry.name == "dat" || entry.name.starts_with("DAT_") || entry.name.starts_with("dat_");
}

bool is_bad_news(const std::string& event) {
  return std::ranges::any_of(
      std::initializer_list<const char*>{"ERR", "BROKEN", "FATAL", "REJECT", "UNREACH", "TIMED"},
      [&](const char* part) { return event.find(part) != std::string::npos; });
}

std::string site_of(const Entry& entry) {
  std::string text;
  if (entry.packet != 0) text += fmt::format(" packet {}", entry.packet);
  if (entry.attempt > 1) text += fmt::format(", attempt {},", entry.attempt);
  if (entry.to != 0) text += fmt::format(" to node {}", entry.to);
  return entry.op.empty() ? text : ' ' + entry.op + text;
}

std::optional<Line> line_of(const Entry& entry) {
  const auto line = [&](Tone tone, std::string text, std::string where = "") {
    if (entry.forged) text += " (forged)";
    return Line{entry.time, entry.node, tone, std::move(text), std::move(where)};
  };
  switch (entry.kind) {
    case Kind::kRun: return std::nullopt;
    case Kind::kStart: return line(Tone::kPlain, entry.name + " starts");
    case Kind::kExit:
      return line(entry.value == 0 ? Tone::kPlain : Tone::kTrouble,
                  fmt::format("{} exits with status {}", entry.name, entry.value));
    case Kind::kRule:
      return line(Tone::kFault, fmt::format("rule {}: {}", entry.name, entry.detail));
    case Kind::kFault: return line(Tone::kFault, entry.name, site_of(entry));
    case Kind::kListen:
      return line(Tone::kPlain, fmt::format("listens on {} port {}", entry.name, entry.value));
    case Kind::kCall:
      return line(Tone::kTrouble, fmt::format("{} returns {}", entry.name, entry.status));
    case Kind::kEvent:
      return line(is_bad_news(entry.name) ? Tone::kTrouble : Tone::kPlain, entry.name);
    case Kind::kCompletion: {
      const std::string what = entry.op.empty() ? "request" : entry.op;
      return succeeded(entry) ? line(Tone::kPlain, what + " completes")
                              : line(Tone::kTrouble, what + " fails with " + entry.status);
    }
    case Kind::kMessage:
      return line(Tone::kPlain, fmt::format("{} to node {}", entry.name, entry.to));
    case Kind::kState: return line(Tone::kPlain, entry.name + " enters " + entry.status);
    case Kind::kWait:
      return line(Tone::kTrouble, fmt::format("waits in {} {}", entry.name, entry.detail));
    case Kind::kLeak:
      return line(Tone::kTrouble, fmt::format("never freed {} {}", entry.value, entry.name));
    case Kind::kNote: return line(Tone::kPlain, entry.detail);
    case Kind::kTruncated: return line(Tone::kTrouble, "the trace is full: no more " + entry.name);
  }
  return std::nullopt;
}

// What a program itself saw. A DAT program does not see the verbs beneath its provider.
std::vector<Entry> as_programs_saw_it(std::span<const Entry> entries) {
  std::set<std::uint32_t> dat_processes;
  for (const Entry& entry : entries) {
    if (is_dat(entry)) dat_processes.insert(entry.pid);
  }
  std::vector<Entry> kept;
  for (const Entry& entry : entries) {
    const bool layered =
        entry.kind == Kind::kEvent || entry.kind == Kind::kCompletion || entry.kind == Kind::kCall;
    if (layered && dat_processes.contains(entry.pid) && !is_dat(entry)) continue;
    if (entry.kind == Kind::kMessage || entry.kind == Kind::kState) continue;
    if (entry.status == "DAT_TIMEOUT_EXPIRED") continue;  // how a program waits in slices
    if (entry.kind == Kind::kRun || (entry.kind == Kind::kRule && kept.empty())) continue;
    kept.push_back(entry);
  }
  return kept;
}

// A line that repeats is counted, until something that is new, or of another tone, comes between.
std::vector<Line> folded_lines(std::span<const Entry> entries) {
  std::vector<Line> lines;
  std::map<std::pair<std::uint32_t, std::string>, std::size_t> open;
  for (const Entry& entry : entries) {
    std::optional<Line> line = line_of(entry);
    if (!line) continue;
    const auto key = std::pair(line->node, line->text);
    if (const auto same = open.find(key); same != open.end()) {
      ++lines[same->second].count;
      continue;
    }
    if (entry.kind != Kind::kCompletion || !succeeded(entry)) open.clear();
    open[key] = lines.size();
    lines.push_back(std::move(*line));
  }
  return lines;
}

std::string render(const Line& line, Duration origin, bool colour) {
  std::string text = line.text + line.where;
  if (line.count > 1) {
    text += line.where.empty() ? fmt::format(", {} times", line.count)
                               : fmt::format(", and {} more", line.count - 1);
  }
  const char* mark = line.tone == Tone::kFault ? "!" : line.tone == Tone::kTrouble ? "x" : " ";
  text = fmt::format("{} {}", mark, faults::printable(text));
  if (colour && line.tone != Tone::kPlain) {
    text = fmt::format("\033[{}m{}\033[0m", line.tone == Tone::kFault ? 33 : 31, text);
  }
  return fmt::format("{:10.1f} ms  {:<8} {}\n",
                     std::chrono::duration<double, std::milli>(line.time - origin).count(),
                     line.node == 0 ? "" : fmt::format("node {}", line.node), text);
}

}  // namespace

std::string timeline(std::span<const Entry> entries, TimelineStyle style) {
  const std::vector<Line> lines =
      style.verbose ? folded_lines(entries) : folded_lines(as_programs_saw_it(entries));
  std::string text;
  for (const Line& line : lines) text += render(line, lines.front().time, style.colour);
  return text;
}

bool wants_colour(int fd) { return ::isatty(fd) != 0 && std::getenv("NO_COLOR") == nullptr; }

}  // namespace fabric::report
