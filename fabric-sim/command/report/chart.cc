// A chart is a table, whose middle column is the wire between the two lifelines. Unlike a drawing,
// its text wraps, can be searched, and needs no layout of ours.
#include "command/report/chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "command/report/markup.h"
#include "command/report/story.h"
#include "command/report/timeline.h"
#include "command/sweep/symptom.h"

namespace fabric::report {
namespace {

using trace::Entry;
using trace::Kind;

constexpr std::size_t kMostRows = 400;
constexpr std::size_t kMostCharts = 64;
constexpr std::size_t kMostOpenCharts = 4;

const char* class_of(Tone tone) {
  return tone == Tone::kFault ? "fault" : tone == Tone::kTrouble ? "trouble" : "plain";
}

Duration origin_of(std::span<const Entry> entries) {
  const auto start = std::ranges::find(entries, Kind::kStart, &Entry::kind);
  return start != entries.end() ? start->time : Duration{};
}

// Of a long story, the beginning and the end.
template <typename Cells>
std::string rows_of(const std::vector<Line>& lines, Duration origin, Cells cells) {
  std::string html;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (lines.size() > kMostRows && i == kMostRows / 2) {
      html += fmt::format(R"(<tr><td colspan="4" class="gap">{} lines are left out</td></tr>)",
                          lines.size() - kMostRows);
      i = lines.size() - kMostRows / 2;
    }
    html += fmt::format("<tr class=\"{}\"><td class=\"time\">{:.1f}</td>{}</tr>\n",
                        class_of(lines[i].tone), milliseconds_in(lines[i].entry->time - origin),
                        cells(lines[i]));
  }
  return html;
}

// The end that speaks first is on the left. Two ends on one node are told apart by their process.
class Lifelines {
 public:
  explicit Lifelines(const Events& events)
      : left_(events.front().entry->node), left_pid_(events.front().entry->pid), right_(left_) {
    for (const Event& event : events) {
      for (const std::uint32_t node : {event.entry->node, event.entry->to}) {
        if (node != 0 && node != left_) right_ = node;
      }
    }
  }

  std::uint32_t left() const { return left_; }
  std::uint32_t right() const { return right_; }
  bool on_left(const Entry& entry) const {
    return left_ != right_ ? entry.node == left_ : entry.pid == left_pid_;
  }

 private:
  std::uint32_t left_;
  std::uint32_t left_pid_;
  std::uint32_t right_;
};

// What crosses the wire for this line, if anything does.
std::string arrow_of(const Line& line, bool from_left) {
  const Entry& entry = *line.entry;
  const bool transfer = entry.kind == Kind::kCompletion && line.tone == Tone::kPlain;
  const bool inward = transfer && (entry.op == "recv" || entry.op == "read");
  // Each crossing has one arrow. A packet that is only late has its own where it arrives.
  const bool lost = entry.kind == Kind::kMessage ? entry.status == "lost"
                                                 : sweep::loses(entry) && entry.packet != 0;
  // A send has its arrow where it is received.
  const bool moves_data = inward || (transfer && (entry.op == "write" || entry.op == "atomic"));
  if (entry.kind != Kind::kMessage && !moves_data && !lost) return "";

  std::string label = entry.kind == Kind::kMessage ? entry.name
                      : entry.op == "recv"         ? "send"
                                                   : entry.op;
  if (line.count > 1) label += fmt::format(" × {}", line.count);
  return fmt::format(R"(<div class="arrow {}{}">{}</div>)",
                     from_left != inward ? "rightward" : "leftward", lost ? " lost" : "",
                     escaped(label));
}

std::string chart_of(const Events& events, Duration origin, bool open) {
  const Lifelines ends(events);
  const std::string rows = rows_of(story_of(events), origin, [&](const Line& line) {
    const bool left = ends.on_left(*line.entry);
    const std::string text =
        line.entry->kind == Kind::kMessage ? "" : "<span>" + escaped(line.in_full()) + "</span>";
    return fmt::format(R"(<td class="left">{}</td><td class="wire">{}</td><td>{}</td>)",
                       left ? text : "", arrow_of(line, left), left ? "" : text);
  });
  return fmt::format(
      R"(<details class="connection"{0}><summary>Connection {1}, between nodes {2} and {3}</summary>
<div class="wide"><table class="chart"><thead><tr><th class="time">ms</th><th class="left">node {2}</th>
<th class="wire"></th><th>node {3}</th></tr></thead>
{4}</table></div></details>
)",
      open ? " open" : "", events.front().entry->conn, ends.left(), ends.right(), rows);
}

bool is_eventful(const Events& events) {
  return std::ranges::any_of(events, [](const Event& event) {
    return event.entry->kind == Kind::kFault || sweep::is_trouble(*event.entry);
  });
}

}  // namespace

std::string timeline_html(const sweep::Recording& recording) {
  const Cast cast(recording.entries);
  const std::vector<Line> lines = story_of(essentials(recording), cast);
  const std::string rows = rows_of(lines, origin_of(recording.entries), [&](const Line& line) {
    const auto number = [](std::uint32_t n) { return n != 0 ? std::to_string(n) : ""; };
    const std::string program = cast.program_of(*line.entry);
    const std::string qps = qps_in(line, cast);
    return fmt::format("<td>{}</td><td>{}</td><td>{}<span>{}</span>{}{}</td>",
                       number(line.entry->node), number(line.entry->conn),
                       program.empty() ? "" : escaped(program) + ": ", escaped(line.in_full()),
                       qps.empty() ? "" : " " + qps,
                       line.cause != nullptr ? "<br>" + escaped(line.reason()) : "");
  });
  return fmt::format(
      R"(<div class="wide"><table class="timeline"><thead><tr><th class="time">ms</th>
<th>node</th><th>conn</th><th>what happened</th></tr></thead>
{}</table></div>
)",
      rows);
}

std::string charts_html(const sweep::Recording& recording) {
  std::map<std::uint32_t, Events> by_number;
  for (const Event& event : as_programs_saw_it(events_of(recording), Traffic::kVerbs)) {
    if (event.entry->conn != 0) by_number[event.entry->conn].push_back(event);
  }
  std::vector<Events> connections;
  connections.reserve(by_number.size());
  for (auto& [number, own] : by_number) connections.push_back(std::move(own));
  std::stable_partition(connections.begin(), connections.end(), is_eventful);

  std::string html;
  for (std::size_t i = 0; i < std::min(connections.size(), kMostCharts); ++i) {
    html += chart_of(connections[i], origin_of(recording.entries), i < kMostOpenCharts);
  }
  if (connections.size() > kMostCharts) {
    html +=
        fmt::format("<p>{} more connections are left out.</p>", connections.size() - kMostCharts);
  }
  return connections.empty() ? "<p>The run made no connection.</p>\n" : html;
}

}  // namespace fabric::report
