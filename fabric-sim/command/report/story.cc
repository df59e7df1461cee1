#include "command/report/story.h"

#include <fmt/core.h>

#include <map>
#include <optional>
#include <set>

#include "command/sweep/symptom.h"
#include "shared/rules/quantity.h"
#include "shared/rules/spelling.h"
#include "shared/trace/misuse.h"

namespace fabric::report {
namespace {

using trace::Entry;
using trace::Kind;

std::string site_of(const Entry& entry) {
  std::string text;
  if (entry.packet != 0) text += fmt::format(" packet {}", entry.packet);
  if (entry.attempt > 1) text += fmt::format(", attempt {},", entry.attempt);
  if (entry.to != 0 && entry.to != entry.node) text += fmt::format(" to node {}", entry.to);
  return entry.op.empty() ? text : ' ' + entry.op + text;
}

std::string with_detail(const std::string& text, const Entry& entry) {
  return entry.detail.empty() ? text : fmt::format("{} ({})", text, entry.detail);
}

std::optional<Line> line_of(const Entry& entry) {
  const auto line = [&](Tone tone, std::string text, std::string where = "") {
    if (entry.forged) text += " (forged)";
    return Line{&entry, tone, std::move(text), std::move(where)};
  };
  const Tone news = sweep::is_trouble(entry) ? Tone::kTrouble : Tone::kPlain;
  switch (entry.kind) {
    case Kind::kRun:
    case Kind::kClue:
    case Kind::kCause: return std::nullopt;
    case Kind::kStart: return line(Tone::kPlain, entry.name + " starts");
    case Kind::kExit:
      if (entry.name == "process")
        return line(Tone::kTrouble, entry.detail + " dies of " + entry.status);
      return line(entry.value == 0 ? Tone::kPlain : Tone::kTrouble,
                  fmt::format("{} exits with status {}", entry.name, entry.value));
    case Kind::kProgram:
      if (entry.name == "opens") {
        return line(Tone::kPlain, "opens the device", fmt::format(" (process {})", entry.pid));
      }
      if (!entry.status.empty()) return line(Tone::kTrouble, "is ended by " + entry.status);
      return line(entry.value == 0 ? Tone::kPlain : Tone::kTrouble,
                  fmt::format("exits with status {}", entry.value));
    case Kind::kRule:
      return line(Tone::kFault, fmt::format("rule {}: {}", entry.name, entry.detail));
    case Kind::kFault: return line(Tone::kFault, entry.name, site_of(entry));
    case Kind::kListen:
      return line(Tone::kPlain, fmt::format("listens on {} port {}", entry.name, entry.value));
    case Kind::kCall: {
      const std::string status = entry.status.empty() ? std::to_string(entry.value) : entry.status;
      return line(news, with_detail(fmt::format("{} returns {}", entry.name, status), entry));
    }
    case Kind::kEvent: return line(news, with_detail(entry.name, entry));
    case Kind::kCompletion: {
      const std::string what = entry.op.empty() ? "transfer" : entry.op;
      return line(news,
                  what + (news == Tone::kPlain ? " completes" : " fails with " + entry.status));
    }
    case Kind::kMessage:
      return line(Tone::kPlain, fmt::format("{} to node {}{}", entry.name, entry.to,
                                            entry.status == "lost" ? " is lost" : ""));
    case Kind::kState: return line(Tone::kPlain, entry.name + " enters " + entry.status);
    case Kind::kWait:
      if (entry.name == "waitpid") return std::nullopt;  // its child has a line
      return line(Tone::kTrouble, entry.name.empty()
                                      ? "is still " + entry.status
                                      : "still waits in " + entry.name +
                                            (entry.detail.empty() ? "" : " on " + entry.detail));
    case Kind::kLeak:
      return line(Tone::kTrouble, fmt::format("never freed {} {}", entry.value, entry.name));
    case Kind::kPlace: return std::nullopt;
    case Kind::kFinding:
      return line(entry.status == trace::kRisk ? Tone::kPlain : Tone::kTrouble,
                  fmt::format("{}: {}", entry.status, entry.name));
    case Kind::kPreemption:
      return line(Tone::kFault,
                  fmt::format("{} waits {} at {}", entry.detail,
                              rules::format_duration(Duration(entry.value)), entry.name));
    case Kind::kNote: return line(Tone::kPlain, entry.detail);
    case Kind::kTruncated: return line(Tone::kTrouble, "the trace is full: no more " + entry.name);
  }
  return std::nullopt;
}

bool on_packet(const Entry& entry) { return entry.kind == Kind::kFault && entry.packet != 0; }

bool is_traffic(const Entry& entry) {
  return on_packet(entry) || (entry.kind == Kind::kCompletion && !sweep::is_trouble(entry));
}

// Of a long series of faults, the one that trouble follows deserves its own line.
std::set<const Entry*> faults_before_trouble(std::span<const Event> events) {
  std::set<const Entry*> culprits;
  const Entry* last = nullptr;
  for (const auto& [entry, count, cause] : events) {
    if (on_packet(*entry)) last = entry;
    if (is_traffic(*entry) || last == nullptr) continue;
    const bool trouble = line_of(*entry).value_or(Line{}).tone == Tone::kTrouble;
    if (trouble) culprits.insert(last);
    if (trouble || entry->node == last->node) last = nullptr;
  }
  return culprits;
}

}  // namespace

std::string Line::in_full() const {
  const std::string repeats = count == 1      ? ""
                              : where.empty() ? fmt::format(", {} times", count)
                                              : fmt::format(", and {} more", count - 1);
  return rules::printable(text + where + repeats);
}

std::string Line::reason() const {
  return cause == nullptr
             ? ""
             : rules::printable(fmt::format("cause: {} [{}]", cause->why, cause->code));
}

Events events_of(const sweep::Recording& recording) {
  std::map<std::pair<Duration, std::uint32_t>, const causes::Cause*> explained;
  for (const causes::Cause& cause : recording.outcome.causes) {
    const causes::Error& first = cause.errors.at(0);
    if (!cause.why.empty()) explained[{Duration(first.time_ns), first.pid}] = &cause;
  }
  Events events;
  events.reserve(recording.entries.size());
  for (std::size_t i = 0; i < recording.entries.size(); ++i) {
    const Entry& entry = recording.entries[i];
    const auto found = explained.find({entry.time, entry.pid});
    const causes::Cause* cause = found != explained.end() ? found->second : nullptr;
    // A clue is told only where it stands for an error that no program was given.
    if (entry.kind == Kind::kCause || (entry.kind == Kind::kClue && cause == nullptr)) continue;
    events.push_back({&entry, recording.counts.at(i), cause});
  }
  return events;
}

Events as_programs_saw_it(std::span<const Event> events, Traffic traffic) {
  std::set<std::pair<std::uint32_t, std::uint32_t>> dat_processes;
  for (const auto& [entry, count, cause] : events) {
    if (sweep::is_dat(*entry)) dat_processes.insert({entry->node, entry->pid});
  }
  Events kept;
  bool started = false;
  for (const Event& event : events) {
    const Entry& entry = *event.entry;
    started |= entry.kind == Kind::kStart;
    const bool layered =
        entry.kind == Kind::kEvent || entry.kind == Kind::kCompletion || entry.kind == Kind::kCall;
    const bool beneath = !sweep::is_dat(entry) && dat_processes.contains({entry.node, entry.pid});
    const bool idle = entry.kind == Kind::kCall && !sweep::is_trouble(entry);
    const bool moved = entry.kind == Kind::kCompletion && !sweep::is_trouble(entry);
    const bool hidden =
        moved && traffic == Traffic::kVerbs ? sweep::is_dat(entry) : layered && beneath;
    if (hidden || idle || (entry.kind == Kind::kRule && !started)) continue;
    kept.push_back(event);
  }
  return kept;
}

std::vector<Line> story_of(std::span<const Event> events, const Cast& cast) {
  const std::set<const Entry*> culprits = faults_before_trouble(events);
  std::vector<Line> lines;
  std::map<std::pair<std::uint32_t, std::string>, std::size_t> open;  // lines that may yet grow
  for (const auto& [entry, count, cause] : events) {
    std::optional<Line> line = line_of(*entry);
    if (!line && cause != nullptr) line = Line{entry, Tone::kTrouble, cause->errors.front().text};
    if (!line) continue;
    line->count = count;
    line->cause = cause;
    // Faults at different calls, or on different kinds of message, are different news.
    const std::pair key(
        entry->node, cast.program_of(*entry) + line->text + (entry->packet != 0 ? "" : entry->op));
    if (const auto same = open.find(key);
        same != open.end() && !culprits.contains(entry) && cause == nullptr) {
      lines[same->second].count += count;
      continue;
    }
    // What comes after a fault may be its effect, so it must not be counted in a line above it.
    if (!is_traffic(*entry)) open.clear();
    if (on_packet(*entry)) {
      std::erase_if(open, [&](const auto& one) { return !on_packet(*lines[one.second].entry); });
    }
    open[key] = lines.size();
    lines.push_back(std::move(*line));
  }
  return lines;
}

double milliseconds_in(Duration duration) {
  return std::chrono::duration<double, std::milli>(duration).count();
}

}  // namespace fabric::report
