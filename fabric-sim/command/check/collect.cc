#include "command/check/collect.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "shared/trace/misuse.h"

namespace fabric::check {
namespace {

using trace::Entry;
using trace::Misuse;

struct Report {
  const Entry* head;
  std::vector<const Entry*> places;
  bool certain = head->status == trace::kCertainError;
};

// A process writes a finding's places, and then the finding. Others may write in between.
std::vector<Report> reports_in(std::span<const Entry> records) {
  std::vector<Report> reports;
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::uint64_t>, std::vector<const Entry*>> open;
  for (const Entry& entry : records) {
    auto& places = open[{entry.node, entry.pid, entry.object}];
    if (entry.kind == trace::Kind::kPlace) {
      places.push_back(&entry);
    } else {
      reports.push_back({&entry, std::exchange(places, {})});
    }
  }
  return reports;
}

// A receiver that gets other bytes than were posted cannot tell that the sender is to blame. But it
// proves that the sender has done harm.
void blame_senders(std::vector<Report>& reports) {
  const auto is_cause = [](const Report& report) {
    return report.head->conn != 0 && (report.head->name == name_of(Misuse::kSendBufferChanged) ||
                                      report.head->name == name_of(Misuse::kFreedMemory));
  };
  std::set<std::uint32_t> suspect;
  std::set<std::uint32_t> spoilt;
  for (const Report& report : reports) {
    if (is_cause(report)) suspect.insert(report.head->conn);
  }
  std::erase_if(reports, [&](const Report& report) {
    const Entry& head = *report.head;
    const bool follows = suspect.contains(head.conn) && report.certain &&
                         (head.name == name_of(Misuse::kReceiveBufferChanged) ||
                          head.name == name_of(Misuse::kSharedBuffer));
    if (follows) spoilt.insert(head.conn);
    return follows;
  });
  for (Report& report : reports)
    report.certain |= is_cause(report) && spoilt.contains(report.head->conn);
}

std::string remedy_for(std::string_view kind) {
  const auto* spec = std::ranges::find(trace::kMisuses, kind, &trace::MisuseSpec::name);
  return spec != trace::kMisuses.end() ? std::string(spec->remedy) : "";
}

// The innermost frame stands for the call that the program made. Ours have names of their own.
stacks::Frames frames_to_show(const stacks::Frames& all) {
  stacks::Frames frames = stacks::essential_frames(all);
  if (frames.empty() || stacks::is_users(frames.front())) return frames;
  std::string& name = frames.front().function;
  for (const std::string_view start : {"watched_", "fabric_kDat1_", "fabric_kDat2_", "__"}) {
    if (const std::size_t at = name.find(start); at != std::string::npos)
      name.erase(0, at + start.size());
  }
  if (name.find("fabric::") != std::string::npos) frames.erase(frames.begin());
  return frames;
}

// Where the program merely learnt of it tells nothing apart.
std::vector<std::string> identity_of(const Finding& finding) {
  std::vector<std::string> identity{finding.kind};
  for (const Place& place : finding.places) {
    if (place.what != trace::kNoticed) identity.push_back(source_of(place));
  }
  return identity;
}

}  // namespace

Findings collect(std::span<const Entry> records, const Suppressions& suppressions,
                 const Resolve& resolve) {
  std::vector<Report> reports = reports_in(records);
  blame_senders(reports);

  Findings findings;
  std::map<std::vector<std::string>, std::size_t> index;
  std::set<std::vector<std::string>> suppressed;
  for (const auto& [head, places, certain] : reports) {
    Finding finding{.kind = head->name,
                    .certain = certain,
                    .node = head->node,
                    .pid = head->pid,
                    .message = head->detail,
                    .remedy = remedy_for(head->name)};
    bool covered = false;
    for (const Entry* place : places) {
      const stacks::Frames frames = resolve(*place);
      covered = covered || suppressions.covers(finding.kind, frames);
      finding.places.push_back({place->name, place->from, frames_to_show(frames)});
    }
    if (covered) {
      suppressed.insert(identity_of(finding));
      continue;
    }
    const auto [entry, fresh] = index.try_emplace(identity_of(finding), findings.shown.size());
    if (fresh) {
      findings.shown.push_back(std::move(finding));
    } else if (finding.certain && !findings.shown[entry->second].certain) {
      findings.shown[entry->second] = std::move(finding);
    }
  }
  std::stable_partition(findings.shown.begin(), findings.shown.end(),
                        std::mem_fn(&Finding::certain));
  findings.suppressed = suppressed.size();
  return findings;
}

}  // namespace fabric::check
